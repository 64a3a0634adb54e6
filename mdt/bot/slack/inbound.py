"""What a person wrote in Slack, as plain text and files."""

import re
from datetime import UTC, datetime

from mdt.bot.handlers.messages import Message
from mdt.bot.slack import Json
from mdt.case.events import Upload

TOKEN = re.compile(r"<([@#!]|(?=[a-z]+:))([^\s<>|]*)(?:\|([^<>]*))?>")


def read_message(message: Json, bot_user: str, version: float | None = None) -> Message:
    text = message.get("text") or ""
    mention = re.compile(rf"<@{bot_user}(\|[^<>]*)?>([,:](?!\S))?\s*")
    blocks = [
        b for part in (message, *message.get("attachments", ())) for b in part.get("blocks", ())
    ]
    tables = [_table(block) for block in blocks if block.get("type") == "table"]
    return Message(
        id=message["ts"],
        text="\n".join([unescaped(mention.sub("", text)), *tables]).strip(),
        version=float(message.get("edited", {}).get("ts", version or 0)),
        mention=bool(mention.search(text)),
        uploads=uploads_of(message),
        written=datetime.fromtimestamp(float(message["ts"]), UTC),
    )


def is_ours(identity: Json, message: Json) -> bool:
    """`identity` is the reply to auth.test. A persona's post has the bot's id and no user."""
    ours = identity["user_id"], identity.get("bot_id") or ""
    return message.get("user") in ours or message.get("bot_id") in ours


def unescaped(text: str) -> str:
    """Undoes Slack's markup for links and mentions, and its three entities."""

    def shown(token: re.Match[str]) -> str:
        sigil, target, label = token.groups()
        return {"@": "@colleague", "#": "#channel", "!": f"@{target}"}.get(sigil, label or target)

    return TOKEN.sub(shown, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def uploads_of(holder: Json) -> tuple[Upload, ...]:
    """A ref is the file's address, or its id where Slack withholds that, as in a shared channel."""
    return tuple(
        Upload(name=file.get("name") or file["id"], ref=file.get("url_private") or file["id"])
        for file in holder.get("files") or ()
        if file.get("mode") != "tombstone"
    )


def _table(block: Json) -> str:
    """Cells pasted from a spreadsheet arrive as a block, and are not in the message's text."""

    def words(node: Json | None) -> str:
        return (node.get("text") or "".join(map(words, node.get("elements", ())))) if node else ""

    return "\n".join(" | ".join(map(words, row)) for row in block["rows"])
