"""A site's settings, from the environment and `mdt.toml`. The environment wins."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    AliasChoices,
    Field,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from mdt.case.values import Place, Problem
from mdt.settings.models import ModelSettings
from mdt.settings.tables import (
    Allowance,
    ChannelName,
    ChannelSettings,
    Hospital,
    SeatSettings,
    ServiceSettings,
)
from mdt.toml_files import read_toml

Location = Annotated[Path, AfterValidator(Path.expanduser)]


def _named(*variables: str) -> Any:
    """A setting that goes by its service's own name for it, without our prefix."""
    return Field(None, validation_alias=AliasChoices(*variables))


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="MDT_", env_ignore_empty=True, extra="forbid", frozen=True
    )

    model: str | None = None
    openai_base_url: str | None = _named("openai_base_url")
    openai_api_key: SecretStr | None = _named("openai_api_key")
    azure_openai_endpoint: str | None = _named("azure_openai_endpoint")
    azure_openai_api_key: SecretStr | None = _named("azure_openai_api_key")
    openai_api_version: str | None = _named("openai_api_version")
    context_tokens: int | None = Field(None, ge=2048)
    models: dict[str, ModelSettings] = {}
    """By role or seat. `default` holds further settings for `model`."""
    embedding: ModelSettings | None = None
    recall_cutoff: float | None = Field(None, ge=-1, le=1)

    data_dir: Location = user_data_path("mdt-assistant")
    database_url: SecretStr | None = None
    retention_days: PositiveInt | None = None
    limits: Allowance = Allowance()
    images: bool = False
    rules: Location | None = None
    prices: Location | None = None
    show_prices: bool = False
    currency: str = "USD"
    visit_price: float = Field(300, ge=0)
    evidence: dict[Literal["drug_label", "pubmed", "trials"], ServiceSettings] = {}
    hospital: Hospital = Hospital()
    seats: dict[str, SeatSettings] = {}
    defaults: ChannelSettings = ChannelSettings()
    channels: dict[ChannelName, ChannelSettings] = {}
    lesson_groups: dict[str, list[ChannelName]] = {}

    fhir_url: str | None = None
    fhir_channels: list[ChannelName] = []
    fhir_identifier_system: str | None = None
    fhir_token: SecretStr | None = None
    fhir_client_id: str | None = None
    fhir_key_file: Location | None = None
    fhir_key_id: str | None = None
    fhir_scope: str | None = None
    fhir_years: PositiveInt = 10
    fhir_filing: bool = False

    host: str = "127.0.0.1"
    port: int = Field(3000, ge=0, le=65535)
    admins: list[str] = []
    slack_bot_token: SecretStr | None = _named("slack_bot_token")
    slack_app_token: SecretStr | None = _named("slack_app_token")
    slack_signing_secret: SecretStr | None = _named("slack_signing_secret")
    slack_api_url: str = "https://slack.com/api/"
    posts_per_second: float | None = Field(None, gt=0)
    """In one channel. Unset, it is the platform's own rate."""
    teams_client_id: str | None = _named("teams_client_id")
    teams_client_secret: SecretStr | None = _named("teams_client_secret")
    teams_tenant_id: str | None = _named("teams_tenant_id")

    @classmethod
    def settings_customise_sources(cls, settings_cls: Any, **sources: Any) -> Any:  # type: ignore[override]
        return sources["env_settings"], sources["init_settings"]

    def of(self, place: Place) -> ChannelSettings:
        own = self.channels.get(str(place), ChannelSettings())
        return self.defaults.model_copy(update={n: getattr(own, n) for n in own.model_fields_set})


def load_settings() -> Settings:
    """Returns the settings. Raises Problem, which quotes no value, if any is wrong."""
    named = os.environ.get("MDT_CONFIG")
    file = Path(named or "mdt.toml").expanduser()
    tables = read_toml(file) if named or os.path.lexists(file) else {}
    try:
        return Settings(**tables)
    except RecursionError:
        raise Problem(f"A setting in {file} or the environment is nested too deeply.") from None
    except SettingsError as error:
        raise Problem(f"A list or table in the environment must be JSON: {error}.") from None
    except ValidationError as error:  # Its own message quotes the values, which may be secrets.
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise Problem(f"Fix {file} or the environment. {'; '.join(faults)}.") from None
