"""The tables of `mdt.toml`. docs/configuration.md explains each setting."""

from datetime import time
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveInt, SecretStr

from mdt.case.values import Place, Problem


def _channel(name: str) -> str:
    try:
        return str(Place.named(name))
    except Problem as problem:  # As a ValueError, it is reported with the setting that holds it.
        raise ValueError(str(problem).rstrip(".")) from None


ChannelName = Annotated[str, AfterValidator(_channel)]
MAX_ROUNDS = 30
Rounds = Annotated[int, Field(ge=1, le=MAX_ROUNDS)]
Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun", "daily", "off"]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Hospital(Table):
    """What every prompt is told of the site."""

    country: str = Field("", max_length=100)
    setting: str = Field("", max_length=1000)
    formulary: str = Field("", max_length=10_000)


class SeatSettings(Table):
    """What is left out stays as the bundled roster has it."""

    title: str = Field("", max_length=60)
    icon: str = Field("", max_length=8)
    lens: str = ""
    aliases: tuple[str, ...] = ()
    standing: bool = False
    enabled: bool = True


class ChannelSettings(Table):
    rounds: Rounds = 3
    report_rounds: Rounds = 5
    workup_turns: Rounds = 10
    vote_wait: float = Field(0, ge=0, le=7 * 86400)
    budget: float = Field(2000, ge=0)
    user_groups: tuple[str, ...] = ()
    allow_shared: bool = False
    digest: Day = "mon"
    digest_time: time = time(8)
    timezone: ZoneInfo = ZoneInfo("UTC")


class ServiceSettings(Table):
    url: str | None = None
    api_key: SecretStr | None = None


class Allowance(Table):
    case_calls: PositiveInt = 1_000
    case_tokens: PositiveInt = 5_000_000
    day_calls: PositiveInt = 50_000
    day_tokens: PositiveInt = 200_000_000
    person_actions_per_minute: PositiveInt = 60
    person_cases_per_hour: PositiveInt = 60
