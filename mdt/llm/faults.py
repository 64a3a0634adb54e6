"""Why a call gave nothing, in our own words: an endpoint's message can quote the prompt."""

from dataclasses import dataclass

from mdt.case.outputs import Abstention, Cause
from mdt.llm.providers import Complaint

MALFORMED = Abstention(cause="malformed", reason="the model's reply was not in the form asked for")
CUT_OFF = Abstention(cause="malformed", reason="the model's reply was cut off; raise reply_tokens")
REFUSED = Abstention(cause="refused", reason="the model refused")
TIMED_OUT = Abstention(cause="unreachable", reason="the model did not answer in time")
TRUNCATED = Abstention(
    cause="too long",
    reason="the endpoint read only part of the prompt; raise its context length",
)
UNTRUSTED = Abstention(
    cause="rejected",
    reason="the endpoint's certificate is not trusted; if a private certificate authority signed "
    "it, add that to the system's store or name its file in SSL_CERT_FILE",
)
NOT_SIGNED_IN = Abstention(
    cause="unreachable",
    reason="Entra ID gave no token; give this machine a managed identity, set AZURE_CLIENT_ID, "
    "AZURE_TENANT_ID and AZURE_CLIENT_SECRET, or use a key in AZURE_OPENAI_API_KEY",
)
TOKEN_REFUSED = Abstention(
    cause="rejected",
    reason="Azure refused the Entra ID token; give its identity the role Cognitive Services "
    "OpenAI User on the resource",
)

_TOO_LONG = "the case is too long for the model; attach the bulk as a file, which is condensed"
_REASONS: dict[Complaint | None, tuple[Cause, str]] = {
    Complaint.BAD_KEY: ("rejected", "the endpoint refused the API key; check {key}"),
    Complaint.KEYS_TURNED_OFF: (
        "rejected",
        "this Azure resource has keys turned off; remove {key} to sign in with Entra ID",
    ),
    Complaint.NO_CREDIT: (
        "rejected",
        "the account's credit or quota is used up; check its billing with the provider",
    ),
    Complaint.FORBIDDEN: (
        "rejected",
        "the API key may not use this model; check {key} and {model}",
    ),
    Complaint.UNKNOWN_MODEL: (
        "rejected",
        "the endpoint does not know this model; check {model} and {url}",
    ),
    Complaint.PROXY_SIGN_IN: (
        "rejected",
        "the proxy wants a user name and password (HTTP 407); put them in HTTPS_PROXY or "
        "HTTP_PROXY, or list the endpoint in NO_PROXY",
    ),
    Complaint.RATE_LIMIT: ("unreachable", "the provider's rate limit is reached"),
    Complaint.DOWN: ("unreachable", "the endpoint is down (HTTP {status})"),
    Complaint.FILTERED: ("refused", "the provider's content filter stopped the call"),
    Complaint.NO_IMAGES: ("rejected", "the model cannot read images; set images = false"),
    Complaint.TOO_LONG: ("too long", _TOO_LONG),
    Complaint.NO_ROOM_FOR_REPLY: ("too long", _TOO_LONG),
    Complaint.SHARED_CONTEXT_FULL: (
        "too long",
        "the context that the server's slots share is full; give it more context or fewer slots",
    ),
}


class Failure(Exception):
    """A request that gave no answer."""

    def __init__(
        self, abstention: Abstention, complaint: Complaint | None = None, wait: float | None = None
    ) -> None:
        super().__init__(abstention.reason)
        self.abstention, self.complaint = abstention, complaint
        self.wait = wait
        """Seconds that the endpoint asked to be left alone."""


@dataclass(frozen=True)
class SettingNames:
    """What an operator calls the settings of one endpoint, so that a fault names the right ones."""

    key: str
    url: str
    model: str

    @classmethod
    def under(cls, table: str) -> "SettingNames":
        return cls(*(f"{name} under [{table}]" for name in ("the key", "base_url", "model")))

    def failure(
        self, complaint: Complaint | None, status: int, wait: float | None = None
    ) -> Failure:
        unknown: tuple[Cause, str] = "rejected", "the endpoint rejected the request (HTTP {status})"
        cause, words = _REASONS.get(complaint, unknown)
        reason = words.format(key=self.key, url=self.url, model=self.model, status=status)
        return Failure(Abstention(cause=cause, reason=reason), complaint, wait)

    def unreachable(self) -> Failure:
        reason = f"the model could not be reached; check {self.url}, the network and any proxy"
        return Failure(Abstention(cause="unreachable", reason=reason))
