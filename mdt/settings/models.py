"""The table of `mdt.toml` for one model. docs/models.md explains each setting."""

from typing import Any, Literal

from pydantic import Field, SecretStr

from mdt.settings.tables import Table

ProviderName = Literal[
    "openai", "azure", "anthropic", "gemini", "deepseek", "mistral", "openrouter",
    "vllm", "ollama", "llama.cpp",
]  # fmt: skip


class ModelSettings(Table):
    model: str = ""
    base_url: str | None = None
    provider: ProviderName | None = None
    """Needed only where the address does not show it, as behind a gateway."""
    api_key: SecretStr | None = None
    api_key_env: str | None = None
    api_version: str | None = None
    """Set for Azure OpenAI's dated API; `base_url` is then the resource's endpoint."""
    entra_id: bool | None = None
    """Sign in to Azure with Entra ID. Unset, that is done for Azure when there is no key."""
    timeout: float = Field(300, gt=0)
    """Seconds for a whole call, with its retries."""
    retries: int = Field(4, ge=0)
    concurrency: int = Field(64, ge=1)
    context_tokens: int | None = Field(None, ge=2048)
    reply_tokens: int | None = Field(None, ge=1)
    field_length: int | None = Field(None, ge=30)
    options: dict[str, Any] = {}
