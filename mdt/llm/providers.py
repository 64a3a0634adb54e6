"""How providers differ: in how they want to be asked, and in their words for what went wrong.

docs/models.md says how each was tried.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal
from urllib.parse import urlsplit

from mdt.settings.models import ModelSettings, ProviderName

OPENAI_URL = "https://api.openai.com/v1"


@dataclass(frozen=True)
class Provider:
    """How to ask at first. An endpoint that refuses a parameter is then asked without it."""

    domains: tuple[str, ...] = ()
    # Ollama ignores max_completion_tokens without a word; those that want it say so.
    token_limit: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    response_format: Literal["json_schema", "json_object"] | None = "json_schema"
    schema_in_prompt: bool = False
    """It may take a schema and not enforce it."""
    system_role: bool = True
    cuts_prompts: bool = False
    """It drops what does not fit its context, and answers all the same."""
    options: Mapping[str, object] = field(default_factory=dict)


PROVIDERS: Mapping[ProviderName, Provider] = {
    "openai": Provider(("api.openai.com",), token_limit="max_completion_tokens"),
    "azure": Provider(
        ("openai.azure.com", "cognitiveservices.azure.com", "ai.azure.com", "openai.azure.us")
    ),
    "anthropic": Provider(("api.anthropic.com",), schema_in_prompt=True),
    "gemini": Provider(("generativelanguage.googleapis.com",)),
    "deepseek": Provider(("api.deepseek.com",), response_format="json_object"),
    "mistral": Provider(("api.mistral.ai",)),
    "openrouter": Provider(
        ("openrouter.ai",),
        schema_in_prompt=True,
        # Left on, this cuts the middle out of a prompt for a model with a small context.
        options={"plugins": [{"id": "context-compression", "enabled": False}]},
    ),
    "vllm": Provider(),
    "ollama": Provider(cuts_prompts=True),
    "llama.cpp": Provider(),
}
FINGERPRINTS: Mapping[str | None, ProviderName] = {"fp_ollama": "ollama"}
"""A provider by the `system_fingerprint` of its replies."""


def provider_name(settings: ModelSettings) -> ProviderName | None:
    """Returns the provider that the settings name, or that their address shows."""
    if settings.provider:
        return settings.provider
    if settings.api_version or settings.entra_id:
        return "azure"
    host = f".{host_of(settings.base_url or OPENAI_URL)}"
    for name, provider in PROVIDERS.items():
        if any(host.endswith(f".{domain}") for domain in provider.domains):
            return name
    return None


def host_of(url: str) -> str:
    """Returns the address's host, or nothing if it has none."""
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


class Complaint(Enum):
    """Why an endpoint gave no answer."""

    BAD_KEY = auto()
    KEYS_TURNED_OFF = auto()
    NO_CREDIT = auto()
    FORBIDDEN = auto()
    UNKNOWN_MODEL = auto()
    PROXY_SIGN_IN = auto()
    RATE_LIMIT = auto()
    DOWN = auto()
    FILTERED = auto()
    NO_IMAGES = auto()
    TOO_LONG = auto()
    NO_ROOM_FOR_REPLY = auto()
    SHARED_CONTEXT_FULL = auto()
    WRONG_TOKEN_LIMIT = auto()
    TOKEN_LIMIT_TOO_HIGH = auto()
    RESPONSE_FORMAT = auto()
    SYSTEM_ROLE = auto()


_CONTEXT = r"context[ _](length|size|window|limit)"
_LIMIT = r"max_(completion_|new_)?tokens"

COMPLAINTS: tuple[tuple[int | None, str, Complaint], ...] = (
    # A status, or any, and words of the body. The first that fits is taken.
    (None, "insufficient_quota|credit balance is too low", Complaint.NO_CREDIT),  # OpenAI, Claude
    (402, "", Complaint.NO_CREDIT),  # DeepSeek, OpenRouter
    (429, "", Complaint.RATE_LIMIT),  # Before length: Bedrock's says "too many tokens".
    (407, "", Complaint.PROXY_SIGN_IN),
    (None, "AuthenticationTypeDisabled", Complaint.KEYS_TURNED_OFF),  # Azure
    (401, "", Complaint.BAD_KEY),
    (400, "API_KEY_INVALID|API key (not valid|expired)|pass a valid API key", Complaint.BAD_KEY),
    (None, "content_filter|content_policy_violation|PROHIBITED_CONTENT", Complaint.FILTERED),
    (None, "Content Exists Risk|input was flagged", Complaint.FILTERED),  # DeepSeek, OpenRouter
    (403, "", Complaint.FORBIDDEN),
    (None, "image(_url| input)? is (not|only) supported|not a multimodal", Complaint.NO_IMAGES),
    (None, "not support (images|multimodal)|support image input", Complaint.NO_IMAGES),
    (404, "", Complaint.UNKNOWN_MODEL),
    (400, "invalid.model|not a valid model|Model Not Exist", Complaint.UNKNOWN_MODEL),
    (500, "context size has been exceeded", Complaint.SHARED_CONTEXT_FULL),  # llama.cpp
    # vLLM and Bedrock count the reply's limit against the context, however short the reply.
    (
        None,
        rf"\A(?=.*{_CONTEXT})(?=.*({_LIMIT}|in the (completion|output)|output tokens))",
        Complaint.NO_ROOM_FOR_REPLY,
    ),
    (413, "", Complaint.TOO_LONG),
    (None, f"{_CONTEXT}|(prompt|input) is too long|too many (input )?tokens", Complaint.TOO_LONG),
    (None, "token count.{0,40}exceeds|maximum model length", Complaint.TOO_LONG),  # Gemini, vLLM
    (
        None,
        f"{_LIMIT}.{{0,80}}(too large|valid range|less than or equal|maximum|at most)",
        Complaint.TOKEN_LIMIT_TOO_HIGH,
    ),
    (None, "exceeds the maximum", Complaint.TOO_LONG),
    *((status, "", Complaint.DOWN) for status in (408, 409, 502, 503, 504)),
    (None, "max_completion_tokens", Complaint.WRONG_TOKEN_LIMIT),  # OpenAI's reasoning models
    (None, "response.format|json.schema", Complaint.RESPONSE_FORMAT),  # DeepSeek, older Azure
    (
        None,
        "system role|not support 'system'|roles must alternate|developer instruction",
        Complaint.SYSTEM_ROLE,  # Gemma's and Mistral's templates
    ),
)

BROKE_OFF = ("error", "abort", "insufficient_system_resource")  # OpenRouter, vLLM, DeepSeek
"""Finish reasons that mean a passing fault of the server."""

FINISH_REASONS: tuple[tuple[str, Complaint], ...] = (
    # Gemini adds its own word, as in "content_filter: RECITATION", or gives only that.
    ("content_filter|safety|prohibited|recitation|blocklist|spii|refusal", Complaint.FILTERED),
    ("model_length|context_window", Complaint.TOO_LONG),  # Mistral, Claude
)

REASONING_MARKERS = (
    ("<think>", "</think>"),  # DeepSeek, Qwen
    ("<thinking>", "</thinking>"),
    ("<reasoning>", "</reasoning>"),
    ("<thought>", "</thought>"),  # Gemini
    ("<unused94>", "<unused95>"),  # MedGemma
    ("<|channel>", "<channel|>"),  # Gemma
    ("[THINK]", "[/THINK]"),  # Mistral
    ("<|channel|>analysis", "<|channel|>final"),  # gpt-oss
)
"""What opens and closes reasoning that a server has left in a reply's text."""


def complaint_in(status: int, body: str) -> Complaint | None:
    """Returns what a refusal means, or None for one that no provider is known to give."""
    for own_status, words, complaint in COMPLAINTS:
        if own_status in (None, status) and re.search(words, body, re.IGNORECASE | re.DOTALL):
            return complaint
    return Complaint.DOWN if status >= 500 else None
