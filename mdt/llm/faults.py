"""Why a call gave nothing, in our own words: an endpoint's message can quote the prompt."""

import re

import openai
from openai.types.chat.chat_completion import Choice

from mdt.case.outputs import Abstention

MALFORMED = Abstention(cause="malformed", reason="the model's reply was not in the form asked for")
CUT_OFF = Abstention(cause="malformed", reason="the model's reply was cut off")
FILTERED = Abstention(cause="refused", reason="the provider's content filter stopped the call")
REFUSED = Abstention(cause="refused", reason="the model refused")
TOO_LONG = Abstention(
    cause="too long",
    reason="the case is too long for the model; attach the bulk as a file, which is condensed",
)
TRUNCATED = Abstention(
    cause="too long",
    reason="the endpoint read only part of the prompt; raise its context length",
)

TOO_LONG_WORDS = re.compile(
    r"context[ _](length|size|window)|prompt is too long|too many tokens|exceeds the maximum",
    re.IGNORECASE,
)
REJECTIONS = {
    401: "the endpoint refused the API key; check OPENAI_API_KEY",
    403: "the API key may not use this model; check OPENAI_API_KEY and MDT_MODEL",
    404: "the endpoint does not know this model; check MDT_MODEL and OPENAI_BASE_URL",
}


def of_request(error: openai.APIError) -> Abstention:
    if isinstance(error, openai.APITimeoutError):
        return Abstention(cause="unreachable", reason="the model did not answer in time")
    if not isinstance(error, openai.APIStatusError):
        reason = "the model could not be reached; check OPENAI_BASE_URL and the network"
        return Abstention(cause="unreachable", reason=reason)
    status = error.status_code
    if status == 429:
        reason = "the provider's rate limit or quota is used up"
        return Abstention(cause="unreachable", reason=reason)
    if status == 413 or TOO_LONG_WORDS.search(error.message):
        return TOO_LONG
    if error.code in ("content_filter", "content_policy_violation"):
        return FILTERED
    if status >= 500 or status == 408:
        return Abstention(cause="unreachable", reason=f"the endpoint is down (HTTP {status})")
    reason = REJECTIONS.get(status, f"the endpoint rejected the request (HTTP {status})")
    return Abstention(cause="rejected", reason=reason)


def of_reply(choice: Choice, prompt: str, tokens_read: int) -> Abstention | None:
    if choice.finish_reason == "content_filter":
        return FILTERED
    if choice.message.refusal:
        return REFUSED
    if _truncated(prompt, tokens_read):
        return TRUNCATED
    return CUT_OFF if choice.finish_reason == "length" else None


def _truncated(prompt: str, tokens_read: int) -> bool:
    """Ollama drops what does not fit and says nothing; only its count of tokens gives it away.

    A word is at least one token, and prose runs to about four characters a token. A count well
    below the first, or at a usual context size and below the second, is a prompt cut short.
    Prompts that fit any context, and counts too small to be one, are not judged.
    """
    words = len(prompt.split())
    if words < 1200 or tokens_read < 256:
        return False
    at_a_context_size = any(abs(tokens_read - 2**power) <= 8 for power in range(10, 21))
    return tokens_read < 0.9 * words or (at_a_context_size and tokens_read < len(prompt) / 4.2)
