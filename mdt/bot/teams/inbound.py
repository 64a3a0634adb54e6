"""What a person wrote in Teams, whether an activity brings it or Microsoft Graph."""

import html
import re
from dataclasses import dataclass
from datetime import datetime

from mdt.bot.handlers.messages import Message
from mdt.bot.teams import Json
from mdt.bot.teams.activity import Activity
from mdt.bot.teams.markup import Markup
from mdt.case.events import Upload

FILE = "application/vnd.microsoft.teams.file.download.info"
FORWARD = "forwardedMessageReference"
NOT_MARKUP = re.compile(r"<(?!/?at>)|&(?!(?:amp|lt|gt|quot|nbsp);)")


@dataclass(frozen=True)
class Reply(Message):
    forwarded: bool = False

    def key(self, case_id: int) -> str:
        """Leaves the text out: an activity and Graph need not spell one message alike."""
        return f"{case_id} teams {self.id} {self.version or 0}"


def from_activity(activity: Activity) -> Reply:
    """The HTML, where it comes, has the tables and line breaks that `text` loses."""
    attached = activity.attachments or []
    mentions = [entity for entity in activity.entities or () if entity.get("type") == "mention"]
    ours = [n for n, m in enumerate(mentions) if m.get("mentioned", {}).get("id") == activity.bot]
    rich = next((a.content for a in attached if a.content_type == "text/html"), None)
    markup = Markup(rich or _as_html(activity.text or ""), ours)
    pictures = [a.content_url for a in attached if a.content_type.startswith("image/")]
    files = [a for a in attached if a.content_type == FILE]
    return Reply(
        id=activity.id,
        text=markup.text,
        version=activity.timestamp.timestamp() if activity.type == "messageUpdate" else 0,
        mention=bool(ours),
        uploads=(
            *(Upload(name=f"Picture {n}", ref=url) for n, url in enumerate(pictures, 1) if url),
            *(Upload(name=a.name or "A file", ref=a.content.get("downloadUrl", "")) for a in files),
        ),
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
    """A message's files are a message of their own, since they are learned of after its text."""
    return f"{message_id} files"


def out_of_reach(message_id: str, names: list[str]) -> tuple[Upload, ...]:
    """Uploads with no address, so that the thread and the reply say that they were not read."""
    return tuple(Upload(name=name, ref=f"{message_id} {name}") for name in dict.fromkeys(names))


def is_bot(identity: Json | None, client_id: str) -> bool:
    return ((identity or {}).get("application") or {}).get("id") == client_id


def _as_html(text: str) -> str:
    """`text` is plain but for its mentions and a few entities, so "K <3" holds no tag."""
    return NOT_MARKUP.sub(lambda sign: html.escape(sign[0]), text)
