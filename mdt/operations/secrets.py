"""Keeping a site's secrets out of what is printed."""

import os
from collections.abc import Callable, Iterator
from urllib.parse import unquote

from pydantic import BaseModel, SecretStr

from mdt.settings import Settings
from mdt.settings.models import ModelSettings

SHORTEST = 8
"""Anything shorter is a placeholder such as `none`, and hiding it would spoil ordinary words."""


def concealer(settings: Settings) -> Callable[[str], str]:
    """Hides secrets in text. Nothing should quote one, but one can be pasted into any setting."""
    found = {secret.strip() for secret in _secrets(settings)}
    secrets = sorted((s for s in found if len(s) >= SHORTEST), key=len, reverse=True)

    def conceal(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, "[secret]")
        return text

    return conceal


def _secrets(value: object) -> Iterator[str]:
    if isinstance(value, ModelSettings) and (variable := value.api_key_env):
        # The key itself is sometimes written where its variable's name belongs.
        yield os.environ.get(variable, "") if variable.isupper() else variable
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
        value = value.get_secret_value()
    if isinstance(value, str) and "://" in value:
        password = value.partition("://")[2].rpartition("@")[0].partition(":")[2]
        yield from (password, unquote(password))
    elif isinstance(value, BaseModel | dict):
        for part in dict(value).values():
            yield from _secrets(part)
