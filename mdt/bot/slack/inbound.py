"""What a person wrote in Slack, as plain text and files.

A message's `text` holds markup, in which `_7.2_` and `~7.2~` look much alike. Its blocks hold what
the writer saw, so they are read where there are any.
"""

import html
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby
from string import ascii_lowercase

from mdt.bot.handlers.messages import Message
from mdt.bot.slack import Json
from mdt.case.events import Upload

TOKEN = re.compile(r"<([@#!]|(?=[a-z]+:))([^\s<>|]*)(?:\|([^<>]*))?>")
STYLED = re.compile(r"(?<![^\s(\[])([*_~`])(?=\S)((?:(?!\1).){1,500})(?<=\S)\1(?![^\s.,;:!?)\]])")
TABLES = "table", "data_table"
CANVASES = "quip", "canvas"


def read_message(message: Json, bot_user: str, version: float | None = None) -> Message:
    """Returns the message without its mention of the bot, and with what its voice clips say."""
    text = markup(message)
    mention = re.compile(rf"<@{bot_user}(\|[^<>]*)?>([,:](?!\S))?\s*")
    spoken = filter(None, map(_spoken, files_of(message)))
    return Message(
        id=message["ts"],
        text="\n".join([unescaped(mention.sub("", text)), *spoken]).strip(),
        version=float(message.get("edited", {}).get("ts", version or 0)),
        mention=bool(mention.search(text)),
        uploads=uploads_of(message),
        written=datetime.fromtimestamp(float(message["ts"]), UTC),
    )


def markup(message: Json) -> str:
    """Returns what was typed and pasted, with styles resolved but mentions and entities kept."""
    blocks = message.get("blocks") or []
    if any(block.get("type") == "rich_text" for block in blocks):
        text = []
    else:
        text = [_unstyled(message.get("text") or "")]
    # Cells pasted from a spreadsheet come in an attachment, as do previews of other messages.
    pasted = [
        block
        for part in message.get("attachments") or ()
        for block in part.get("blocks") or ()
        if block.get("type") in TABLES and not (part.get("is_share") or part.get("from_url"))
    ]
    return "\n".join([*text, *(line for block in (*blocks, *pasted) for line in _lines(block))])


def is_ours(identity: Json, message: Json) -> bool:
    """Whether the bot that auth.test gave as `identity` wrote it. A persona's post has no user."""
    ours = identity["user_id"], identity.get("bot_id") or ""
    return message.get("user") in ours or message.get("bot_id") in ours


def unescaped(text: str) -> str:
    """Undoes Slack's markup for links and mentions, and its three entities."""

    def shown(token: re.Match[str]) -> str:
        sigil, target, label = token.groups()
        return {"@": "@colleague", "#": "#channel", "!": f"@{target}"}.get(sigil, label or target)

    return TOKEN.sub(shown, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


# Files


def files_of(holder: Json) -> list[Json]:
    """Returns the files of a message or a form's field that have not been deleted."""
    return [file for file in holder.get("files") or () if file.get("mode") != "tombstone"]


def uploads_of(holder: Json) -> tuple[Upload, ...]:
    """Returns the files to fetch. A voice clip whose whole transcript came with it is not one."""
    return tuple(
        _upload(file)
        for file in files_of(holder)
        if not _spoken(file) or file["transcription"]["preview"].get("has_more")
    )


def is_voice_clip(file: Json) -> bool:
    return file.get("subtype") == "slack_audio"


def _upload(file: Json) -> Upload:
    """A ref is the file's address, or its id where the address must be asked for later."""
    name = file.get("name") or file["id"]
    if is_voice_clip(file):
        return Upload(name=f"{name} (transcript).txt", ref=file["id"])
    if file.get("filetype") in CANVASES:
        name = f"{file.get('title') or name}.html"
    return Upload(name=name, ref=file.get("url_private") or file["id"])


def _spoken(file: Json) -> str:
    preview = (file.get("transcription") or {}).get("preview") or {}
    if not is_voice_clip(file) or not preview.get("content"):
        return ""
    rest = " […]" if preview.get("has_more") else ""
    return f"Voice clip, transcribed automatically:\n{preview['content']}{rest}"


# Text


def _unstyled(text: str) -> str:
    """Resolves the styles in a message that has no blocks, such as one that an app sent."""

    def shown(styled: re.Match[str]) -> str:
        mark, inner = styled.groups()
        inner = inner if mark == "`" else _unstyled(inner)
        return _struck(inner) if mark == "~" else inner

    return STYLED.sub(shown, text)


def _lines(node: Json) -> Iterator[str]:
    """Yields the paragraphs, list items and table rows of a block."""
    parts = node.get("elements") or []
    match node.get("type"):
        case "rich_text":
            for part in parts:
                yield from _lines(part)
        case "rich_text_section" | "rich_text_quote" | "rich_text_preformatted":
            yield _runs(parts).removesuffix("\n")
        case "rich_text_list":
            for index, item in enumerate(parts, node.get("offset") or 0):
                yield f"{_bullet(node, index)} {_runs(item.get('elements') or [])}"
        case "table" | "data_table":
            if caption := node.get("caption"):
                yield _escaped(caption)
            for row in node.get("rows") or ():
                yield " | ".join(_cell(cell or {}) for cell in row)


def _bullet(listing: Json, index: int) -> str:
    """Slack letters the second level of a numbered list."""
    depth = listing.get("indent") or 0
    if listing.get("style") != "ordered":
        mark = "•"
    elif depth % 3 == 1:
        mark = f"{ascii_lowercase[index % 26]}."
    else:
        mark = f"{index + 1}."
    return "  " * depth + mark


def _cell(cell: Json) -> str:
    """Returns a table's cell on one line, with semicolons between its own lines."""
    raw = cell.get("text") or cell.get("value", "")
    text = "\n".join(_lines(cell)) or _escaped(str(raw))
    return "; ".join(line.strip() for line in text.splitlines() if line.strip())


def _runs(elements: list[Json]) -> str:
    shown = []
    for struck, runs in groupby(elements, lambda run: bool((run.get("style") or {}).get("strike"))):
        text = "".join(map(_run, runs))
        shown.append(_struck(text) if struck else text)
    return "".join(shown)


def _run(run: Json) -> str:
    match run.get("type"):
        case "user":
            return f"<@{run['user_id']}>"
        case "usergroup":
            return "@colleagues"
        case "channel":
            return "#channel"
        case "broadcast":
            return f"@{run['range']}"
        case "emoji" if run.get("unicode"):
            return html.unescape("".join(f"&#x{code};" for code in run["unicode"].split("-")))
        case "emoji":
            return f":{run['name']}:"
    shown = (run.get(name) for name in ("text", "fallback", "label", "value", "url"))
    return _escaped(str(next(filter(None, shown), "")))


def _struck(text: str) -> str:
    """Marks each line, in pieces that the chart recognises: short, and with no bracket inside."""
    text = text.replace("[", "(").replace("]", ")")
    return re.sub(
        r"\S(?:.{0,1000}\S)?(?!\S)|\S{1,1000}", lambda words: f"[struck out: {words[0]}]", text
    )


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)
