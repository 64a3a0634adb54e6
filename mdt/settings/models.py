"""The table of `mdt.toml` for one model."""

from typing import Any

from pydantic import Field, SecretStr

from mdt.settings.tables import Table


class ModelSettings(Table):
    model: str = ""
    base_url: str | None = None
    api_key: SecretStr | None = None
    api_key_env: str | None = None
    api_version: str | None = None
    """Set for Azure OpenAI's dated API; `base_url` is then the resource's endpoint."""
    timeout: float = Field(120, gt=0)
    retries: int = Field(4, ge=0)
    concurrency: int = Field(64, ge=1)
    context_tokens: int | None = Field(None, ge=2048)
    reply_tokens: int | None = Field(None, ge=1)
    field_length: int | None = Field(None, ge=30)
    options: dict[str, Any] = {}
