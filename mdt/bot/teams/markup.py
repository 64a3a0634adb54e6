"""A message's HTML as plain text, keeping what changes a clinical meaning."""

import re
import textwrap
from collections.abc import Collection
from dataclasses import dataclass
from html import escape
from html.parser import HTMLParser

ROWS = {"p", "div", "li", "tr", "table", "pre", "blockquote", "codeblock", "hr", "ol", "ul"}
ROWS |= {f"h{level}" for level in range(1, 7)}
CELLS = {"td", "th"}
STRIKES = {"s", "strike", "del"}
DECORATIONS = {"Emoji", "Giphy", "Sticker"}
WIDEST_TABLE, DEEPEST_INDENT = 50, 6
LONGEST_STRIKE = 1000
"""Characters in one mark, well within what the chart takes for one."""
BOT, STRUCK, UNSTRUCK, INDENT = "\0", "\1", "\2", "\3"
# Python's parser raises on some broken tags and endless numbers, and is very slow on others.
NOT_MARKUP = re.compile(
    r"""<(?!/?[a-zA-Z](?:[^<>"']|="[^<"]*"|='[^<']*')*>|!--[^<>]*-->)|&(?=#[0-9]{9})"""
)
MARKS = re.compile(r"[\0-\3]")


@dataclass
class _List:
    number: int | None
    """That of the next item, or None in a list of bullets."""


class Markup(HTMLParser):
    """`ours` numbers the mentions that are of the bot. Quoted messages are left out."""

    def __init__(self, html: str, ours: Collection[int]) -> None:
        super().__init__()
        self.forwarded = False
        self.pictures = 0
        self.decorations: set[str] = set()
        """The addresses of emoji and stickers, which Teams also sends as pictures."""
        self._ours = set(map(str, ours))
        self._parts: list[str] = []
        self._mentions = 0
        self._skipped: list[str] = []
        self._struck: list[str] = []
        self._lists: list[_List] = []
        self._bullet = ""
        self._break = ""
        self._in_cell = self._cell_has_text = False
        self._row = self._column = self._columns_written = 0
        self._taken_until: dict[int, int] = {}
        """By column, the first row that a cell from above no longer covers."""
        self.feed(NOT_MARKUP.sub(lambda sign: escape(sign[0]), MARKS.sub("", html)))
        self.close()

    @property
    def text(self) -> str:
        text = "".join(self._parts).replace("\xa0", " ").replace(UNSTRUCK + STRUCK, "")
        text = re.sub(f"{STRUCK}([^{UNSTRUCK}]*){UNSTRUCK}", _struck_out, text)
        rows = re.sub(rf"{BOT}[\s,:]*", "", text).strip().splitlines()
        return "\n".join(row.strip() for row in rows).replace(INDENT, "  ")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        kind = given.get("itemtype", "").rpartition("/")[2]
        if self._skipped:
            if tag == self._skipped[0]:
                self._skipped.append(tag)
        elif tag == "at" or (tag == "span" and kind == "Mention"):
            number = given.get("itemid") or given.get("id") or str(self._mentions)
            if number in self._ours:
                self._parts.append(BOT)
            else:
                self._write("@colleague")
            self._mentions += 1
            self._skipped = [tag]
        elif tag == "blockquote" and kind in ("Reply", "Forward"):
            self.forwarded |= kind == "Forward"
            self._skipped = [tag]
        elif tag in ("emoji", "customemoji") or (tag == "img" and kind in DECORATIONS):
            self.decorations.add(given.get("src", ""))
            self._write(given.get("alt", "") if kind in ("", "Emoji") else "")
        elif tag == "img":
            self.pictures += 1
        elif tag == "br" and not self._in_cell:
            self._parts.append("\n")
        elif tag in ("br", "hr"):
            self._end_line()
        else:
            self._open(tag, given)

    def handle_endtag(self, tag: str) -> None:
        if self._skipped:
            if tag == self._skipped[0]:
                self._skipped.pop()
            return
        if self._struck and tag == self._struck[-1]:
            self._struck.pop()
        if tag in CELLS or tag in ("tr", "table"):
            self._in_cell, self._break = False, ""
        if tag in ("ol", "ul") and self._lists:
            self._lists.pop()
        if tag == "li":
            self._bullet = ""
        if tag in ROWS:
            self._end_line()

    def handle_data(self, data: str) -> None:
        if self._skipped:
            return
        if not data.isspace():
            self._write(data)
        elif "\n" in data or self._break or self._bullet:  # The HTML's own layout.
            self._space()
        elif self._struck and self._parts and self._parts[-1].endswith(UNSTRUCK):
            self._write(data)
        else:
            self._parts.append(data)

    def _open(self, tag: str, given: dict[str, str]) -> None:
        is_struck = tag in STRIKES or "line-through" in given.get("style", "")
        if is_struck or self._struck[-1:] == [tag]:
            self._struck.append(tag)
        if tag in ("tr", "table"):
            self._in_cell, self._break = False, ""
            self._row, self._column, self._columns_written = self._row + 1, 0, 0
        if tag in ROWS:
            self._end_line()
        if tag == "table":
            self._taken_until.clear()
        elif tag in CELLS:
            self._open_cell(_number(given.get("colspan"), 1), _number(given.get("rowspan"), 1))
        elif tag in ("ol", "ul"):
            self._lists.append(_List(_number(given.get("start"), 1) if tag == "ol" else None))
        elif tag == "li" and self._lists:
            self._open_item(self._lists[-1], given.get("value"))
        elif tag == "sup":  # Or 10⁹ would read 109.
            self._write("^")

    def _open_cell(self, columns: int, rows: int) -> None:
        """Starts a cell under its own heading, leaving blanks where merged cells reach."""
        while self._taken_until.get(self._column, 0) > self._row:
            self._column += 1
        for _ in range(self._columns_written, self._column):
            self._space()
            self._parts.append("| ")
        self._columns_written = self._column
        self._column += max(1, min(columns, WIDEST_TABLE - self._column))
        for column in range(self._columns_written, min(self._column, WIDEST_TABLE)):
            self._taken_until[column] = self._row + rows
        self._in_cell, self._cell_has_text, self._break = True, False, ""

    def _open_item(self, within: _List, value: str | None) -> None:
        indent = "" if self._in_cell else INDENT * min(len(self._lists) - 1, DEEPEST_INDENT)
        if within.number is None:
            self._bullet = f"{indent}• "  # A dash before a number would read as a minus.
        else:
            number = _number(value, within.number)
            self._bullet, within.number = f"{indent}{number}. ", number + 1

    def _end_line(self) -> None:
        """Ends the line. Within a cell a semicolon does, so that 88 and 142 stay two numbers."""
        if self._in_cell:
            self._break = "; " if self._cell_has_text else ""
        elif self._parts and not self._parts[-1].endswith("\n"):
            self._parts.append("\n")

    def _space(self) -> None:
        if self._parts and not self._break and not self._parts[-1][-1].isspace():
            self._parts.append(" ")

    def _write(self, text: str) -> None:
        if text := MARKS.sub("", text):
            shown = f"{STRUCK}{text}{UNSTRUCK}" if self._struck else text
            self._parts.append(f"{self._break}{self._bullet}{shown}")
            self._break, self._bullet, self._cell_has_text = "", "", True


def _number(text: str | None, default: int) -> int:
    return int(text) if text and re.fullmatch("[0-9]{1,6}", text) else default


def _struck_out(struck: re.Match[str]) -> str:
    """Marks each struck line, so that a result that was taken back does not stand as a fact."""
    rows = struck[1].replace("[", "(").replace("]", ")").splitlines()
    marked = "\n".join(
        " ".join(f"[struck out: {part}]" for part in textwrap.wrap(row.strip(), LONGEST_STRIKE))
        for row in rows
    )
    before, after = (" " if end.isspace() else "" for end in (struck[1][0], struck[1][-1]))
    return f"{before}{marked}{after}"
