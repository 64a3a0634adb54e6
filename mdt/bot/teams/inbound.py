"""What a person wrote in Teams, whether an activity brings it or Microsoft Graph."""

import html
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from mdt.bot.handlers.messages import Message
from mdt.bot.teams import PLATFORM, Json
from mdt.bot.teams.markup import Markup
from mdt.case.events import Upload
from mdt.case.values import Place, now

THREAD = ";messageid="
FILE = "application/vnd.microsoft.teams.file.download.info"
FORWARD = "forwardedMessageReference"
NOT_MARKUP = re.compile(r"<(?!/?at>)|&(?!(?:amp|lt|gt|quot|nbsp);)")


def _at(*paths: str, default: Any = None) -> Any:
    choices = AliasChoices(*(AliasPath(*path.split(".")) for path in paths))
    return Field(default, validation_alias=choices)


class Attachment(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    content_type: str = ""
    content_url: str | None = None
    content: Any = None
    name: str | None = None


class Activity(BaseModel):
    """The parts of an activity that we read. The SDK's models refuse values that are new."""

    model_config = ConfigDict(alias_generator=to_camel)

    type: str
    id: str = ""
    name: str | None = None
    channel_id: str
    service_url: str
    timestamp: datetime = Field(default_factory=now)
    tenant: str = _at("conversation.tenantId", "channelData.tenant.id", default="")

    conversation: str = _at("conversation.id", default=...)
    scope: str | None = _at("conversation.conversationType")
    team: str | None = _at("channelData.team.id")
    channel_kind: str | None = _at("channelData.channel.type")
    event: str | None = _at("channelData.eventType")
    sender: str = _at("from.id", default="")
    person: str | None = _at("from.aadObjectId")
    bot: str = _at("recipient.id", default="")
    targeted: bool | None = _at("recipient.isTargeted")
    """Sent to the bot alone, as a slash command is."""

    text: str | None = None
    entities: list[Json] | None = None
    attachments: list[Attachment] | None = None
    value: Any = None
    reply_to_id: str | None = None
    reactions_added: list[Json] | None = None
    reactions_removed: list[Json] | None = None

    @property
    def channel(self) -> str:
        return self.conversation.partition(THREAD)[0]

    @property
    def thread(self) -> str:
        return self.conversation.partition(THREAD)[2]

    @property
    def place(self) -> Place:
        return Place(platform=PLATFORM, channel=self.channel)

    @property
    def written(self) -> datetime | None:
        """When the message was first sent. An edit has its own time, but an id is a time too."""
        if self.type == "message":
            return self.timestamp
        is_a_time = re.fullmatch("[0-9]{13}", self.id)
        return datetime.fromtimestamp(int(self.id) / 1000, UTC) if is_a_time else None


@dataclass(frozen=True)
class Reply(Message):
    forwarded: bool = False

    def key(self, case_id: int) -> str:
        """Names this version by id and time alone: Graph may spell its text differently."""
        return f"{case_id} teams {self.id} {self.version or 0}"


def from_activity(activity: Activity) -> Reply:
    """Reads the message from its HTML, if that came, since `text` loses tables and lists."""
    attached = activity.attachments or []
    mentions = [entity for entity in activity.entities or () if entity.get("type") == "mention"]
    ours = [n for n, m in enumerate(mentions) if m.get("mentioned", {}).get("id") == activity.bot]
    rich = next((a.content for a in attached if a.content_type == "text/html"), None)
    markup = Markup(rich or _as_html(activity.text or ""), ours)
    images = (a.content_url for a in attached if a.content_type.startswith("image/"))
    pictures = [url for url in images if url and url not in markup.decorations]
    files = [a for a in attached if a.content_type == FILE]
    return Reply(
        id=activity.id,
        text=markup.text,
        version=activity.timestamp.timestamp() if activity.type == "messageUpdate" else 0,
        mention=bool(ours),
        uploads=(
            *(Upload(name=f"Picture {n}", ref=url) for n, url in enumerate(pictures, 1)),
            *(Upload(name=a.name or "A file", ref=a.content.get("downloadUrl", "")) for a in files),
        ),
        written=activity.written,
        forwarded=markup.forwarded,
    )


def from_graph(message: Json, client_id: str) -> Reply:
    body, edited = message["body"], message.get("lastEditedDateTime")
    ours = [m["id"] for m in message.get("mentions") or () if is_bot(m["mentioned"], client_id)]
    content = body["content"] or ""
    markup = Markup(content if body["contentType"] == "html" else html.escape(content), ours)
    attached = message.get("attachments") or ()
    return Reply(
        id=message["id"],
        text=markup.text,
        version=datetime.fromisoformat(edited).timestamp() if edited else 0,
        mention=bool(ours),
        uploads=out_of_reach(message["id"], [f"Picture {n + 1}" for n in range(markup.pictures)]),
        written=datetime.fromisoformat(message["createdDateTime"]),
        forwarded=markup.forwarded or any(a["contentType"] == FORWARD for a in attached),
    )


def attached_to(message: Json) -> list[str]:
    """The names of a Graph message's files, and of other things with content, as a Loop table."""
    return [
        attachment.get("name") or "An attachment"
        for attachment in message.get("attachments") or ()
        if attachment["contentType"] == "reference"
        or attachment["contentType"].endswith((".fluidEmbedCard", ".codesnippet", ".audio"))
    ]


def files_of(message_id: str) -> str:
    """Returns the id under which a message's files are stored, apart from its text."""
    return f"{message_id} files"


def out_of_reach(message_id: str, names: list[str]) -> tuple[Upload, ...]:
    """Uploads with no address, so that the thread and the reply say that they were not read."""
    return tuple(Upload(name=name, ref=f"{message_id} {name}") for name in dict.fromkeys(names))


def is_bot(identity: Json | None, client_id: str) -> bool:
    return ((identity or {}).get("application") or {}).get("id") == client_id


def _as_html(text: str) -> str:
    """Escapes all of `text` but its mentions and a few entities, so "K <3" holds no tag."""
    return NOT_MARKUP.sub(lambda sign: html.escape(sign[0]), text)
