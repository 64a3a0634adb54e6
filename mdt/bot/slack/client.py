"""Slack's Web API, with its failures sorted into those that may pass and those that will not."""

import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from mdt.bot.channel import Refused, Unavailable, Undeliverable
from mdt.settings import Settings

QUIET = logging.Logger("slack", logging.CRITICAL + 1)
"""For the SDK and Bolt, whose messages quote requests."""

TRANSIENT = {
    "ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable",
    "request_timeout", "message_limit_exceeded", "org_login_required", "team_added_to_org",
    "update_failed",
}  # fmt: skip
BAD_ACCESS = {
    "invalid_auth", "not_authed", "token_expired", "token_revoked", "account_inactive",
    "missing_scope", "accesslimited",
}  # fmt: skip
"""Someone can fix a token or a scope, so posts wait for that and are not lost."""


class SlackError(Undeliverable):
    """An error that Slack names, and that will not pass by itself."""

    def __init__(self, code: str) -> None:
        super().__init__(f"Slack answers {code}")
        self.code = code


class Client(AsyncWebClient):
    def __init__(self, token: str, url: str, session: aiohttp.ClientSession) -> None:
        # The SDK's own retry would send a post again without knowing whether the first arrived.
        super().__init__(token, url, session=session, logger=QUIET, retry_handlers=[])

    async def api_call(self, api_method: str, **request: Any) -> AsyncSlackResponse:
        try:
            response = await super().api_call(api_method, **request)
        except SlackApiError as error:
            raise _fault(api_method, error.response) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(f"Slack's {api_method} failed: {type(error).__name__}") from None
        response.data = well_formed(response.data)
        return response


def credentials(settings: Settings) -> list[str]:
    """Returns the bot token, the app token and the signing secret, each empty if it is not set."""
    secrets = settings.slack_bot_token, settings.slack_app_token, settings.slack_signing_secret
    return [secret.get_secret_value().strip() if secret else "" for secret in secrets]


def well_formed(value: Any) -> Any:
    """Returns the JSON with U+FFFD for each lone surrogate, which could not be stored or sent."""
    text = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
    return json.loads(text.decode("utf-16", "replace"))


async def pages(
    method: Callable[..., Awaitable[AsyncSlackResponse]],
    items: str,
    limit: int = 200,
    **request: Any,
) -> AsyncIterator[Any]:
    """Yields every item of a paged list. A short or empty page need not be the last."""
    cursor = None
    while True:
        page = await method(**request, limit=limit, cursor=cursor)
        for item in page[items] or ():
            yield item
        if not (cursor := (page["response_metadata"] or {}).get("next_cursor")):
            return


def _fault(method: str, response: Any) -> Exception:
    status = getattr(response, "status_code", None)
    data = getattr(response, "data", None)
    code = data.get("error") if isinstance(data, dict) else None
    if status == 429:
        wait = {k.lower(): v for k, v in response.headers.items()}.get("retry-after", "")
        return Unavailable(f"Slack limits the rate of {method}", int(wait) if wait.isdigit() else 1)
    if code in BAD_ACCESS:
        return Refused(f"Slack's {method} failed: {code}")
    if status != 200 or not code or code in TRANSIENT:
        return Unavailable(f"Slack's {method} failed: {code or f'HTTP {status}'}")
    return SlackError(code)
