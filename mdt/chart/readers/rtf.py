"""Reads RTF as it looks on the page, with its tables, superscripts and struck-out text."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from mdt.case.values import Problem
from mdt.chart.readers import limits
from mdt.chart.readers.document import Writer
from mdt.chart.readers.flow import (
    PICTURE,
    Cell,
    Embedded,
    Hidden,
    Piece,
    Run,
    grid,
    in_font,
    write_flow,
)

_TOKEN = re.compile(
    r"\\(?P<word>[a-zA-Z]{1,32})(?P<number>-?\d{1,10})? ?|(?P<hex>(?:\\'[0-9a-fA-F]{2})++)"
    r"|\\(?P<symbol>.)|(?P<brace>[{}])|(?P<text>[^\\{}]+)",
    re.DOTALL,
)
_CHARACTERS = {
    **dict.fromkeys(("par", "line", "page", "sect", "nestrow", "\n", "\r"), "\n"),
    **dict.fromkeys(("emspace", "enspace", "qmspace", "~"), " "),
    **{"tab": "\t", "emdash": "—", "endash": "–", "bullet": "•", "nestcell": " | ", "_": "-"},
    **{"lquote": "‘", "rquote": "’", "ldblquote": "“", "rdblquote": "”"},
    **{"\\": "\\", "{": "{", "}": "}"},
}
_SKIPPED = {
    "colortbl",
    "stylesheet",
    "info",
    "nonshppict",
    "nonesttables",
    "shprslt",
    "sp",
    "tc",
    "xe",
}
_COLLECTED = {"fonttbl", "pict", "ffl", "fldinst"}
"""Groups whose text is gathered for another use than to be shown."""
_ASIDES = {"footnote": " [footnote: ", "annotation": " [comment: "}
_UNDERSTOOD = _COLLECTED | _ASIDES.keys() | {"shppict", "shpinst", "formfield", "ud"}
"""A group that begins with \\* is skipped unless it is one of these."""
_CODE_PAGES = {161: 1253, 162: 1254, 177: 1255, 178: 1256, 186: 1257, 204: 1251, 238: 1250}
_CODE_PAGES |= {128: 932, 129: 949, 134: 936, 136: 950}
_MAX_DEPTH = 500
_WHITE = re.compile(r"\\red2[45]\d ?\\green2[45]\d ?\\blue2[45]\d")
_SHADING = re.compile(r"\\(?:(?:c[hl]|tr|tscell)?c[bf]pat(?:raw)?|cb|highlight)([1-9]\d{0,5})")
_BACKDROP = re.compile(r"\\(?:shpfblwtxt1|shptxt|background|(?:shading|c[hl]shdng)[1-9])")


@dataclass(slots=True)
class _Group:
    """The state that a closing brace restores."""

    destination: str = ""
    struck: bool = False
    raised: bool = False
    hidden: bool = False
    white: bool = False
    deleted: bool = False
    font: int = -1
    fallback_length: int = 1


@dataclass
class _FormField:
    kind: int = 0
    result: int = 25
    """25 stands for the default."""
    default: int = 0
    options: list[str] = field(default_factory=list)

    def shown(self) -> str:
        chosen = self.default if self.result == 25 else self.result
        if self.kind == 1:
            return "☒" if chosen else "☐"
        return dict(enumerate(self.options)).get(chosen, "")


def read_rtf(data: bytes, out: Writer) -> None:
    text = data.decode("latin-1")  # Each byte is decoded again, by its font's code page.
    out.spend(limits.ELEMENTS, text.count("\\") + text.count("{") + text.count("\n"))
    write_flow(out, _Parser(out, _unseen_colours(text)).parse(text))


def _unseen_colours(text: str) -> set[int]:
    """The numbers of the whites in the colour table, unless white text may lie on a colour."""
    table = text.partition("\\colortbl")[2].partition("}")[0]
    whites = {number for number, colour in enumerate(table.split(";")) if _WHITE.search(colour)}
    is_shaded = {int(number) for number in _SHADING.findall(text)} - whites
    return set() if is_shaded or _BACKDROP.search(text) else whites


class _Parser:
    def __init__(self, out: Writer, unseen_colours: set[int]) -> None:
        self.out, self.unseen_colours = out, unseen_colours
        self.group = _Group()
        self.outer: list[_Group] = []
        self.pieces: list[Piece] = []
        self.paragraph: list[Piece] = []
        self.gathered: list[str] = []
        self.code_page = 1252
        self.font_names: dict[int, str] = {}
        self.font_pages: dict[int, int] = {}
        self.form = _FormField()
        self.to_skip = 0
        """How many characters that stand in for a Unicode one are still to come."""
        self.is_optional = self.in_table = False
        self.rows: list[list[Cell]] = []
        self.row: list[list[Piece]] = []
        self.cell: list[Piece] = []
        self.continues: list[bool] = [False]
        """For each cell that the row defines, whether it is merged with the one above."""

    def parse(self, text: str) -> list[Piece]:
        at = text.index("{")
        while token := _TOKEN.match(text, at):
            at = token.end()
            if token["word"] == "bin":
                at += max(int(token["number"] or 0), 0)
            elif token["word"]:
                self._control(token["word"], int(token["number"] or 1))
            elif token["brace"] == "{":
                self._open()
            elif token["brace"]:
                self._close()
                if not self.outer:
                    self.in_table = False
                    self._end_paragraph()
                    return self.pieces
            elif token["symbol"] == "*":
                self.is_optional = True
            elif token["symbol"]:
                self._control(token["symbol"], 1)
            elif token["hex"]:
                self._bytes(bytes.fromhex(token["hex"].replace("\\'", "")))
            elif data := token["text"].encode("latin-1").translate(None, b"\r\n"):
                self._bytes(data)
        raise Problem("It is damaged or incomplete. Save it again, or paste its text.")

    def _open(self) -> None:
        self.outer.append(self.group)
        self.group, self.to_skip = replace(self.group), 0
        if len(self.outer) > _MAX_DEPTH:
            raise Problem(limits.TOO_DEEP)

    def _close(self) -> None:
        ended, self.group, self.to_skip = self.group.destination, self.outer.pop(), 0
        if ended == self.group.destination:
            return
        gathered = "".join(self.gathered)
        if ended == "pict":
            picture = b""
            with suppress(ValueError):
                picture = bytes.fromhex(gathered)
            self.paragraph.append(Embedded(PICTURE, picture))
        elif ended == "ffl":
            self.form.options.append(gathered)
        elif ended == "fldinst":
            if symbol := re.search(r'SYMBOL (\d{1,3}) \\f "([^"]*)"', gathered):
                self._show(in_font(chr(int(symbol[1])), symbol[2]))
            self._show(self.form.shown())
            self.form = _FormField()
        elif ended in _ASIDES:
            self._show("]")

    def _control(self, word: str, number: int) -> None:
        group, is_optional, self.is_optional = self.group, self.is_optional, False
        if word == "shptxt" and group.destination == "shpinst":
            group.destination = ""
        elif group.destination == "skipped":
            return
        elif word in _SKIPPED or (is_optional and word not in _UNDERSTOOD and word != "cs"):
            group.destination = "skipped"
        elif word in _COLLECTED or word == "shpinst":
            group.destination, self.gathered = word, []
        elif word in _ASIDES:
            self._show(_ASIDES[word])
            group.destination = word
        elif word == "u":
            self.to_skip = 0
            self._text(chr(number % 0x10000))
            self.to_skip = group.fallback_length
        elif word in _CHARACTERS:
            self._text(_CHARACTERS[word])
            if word in ("par", "\n", "\r") and not group.destination:
                self._end_paragraph()
        else:
            self._format(word, number)
            if not group.destination:
                self._table(word)

    def _format(self, word: str, number: int) -> None:
        group = self.group
        match word:
            case "strike" | "striked":
                group.struck = number != 0
            case "super" | "up":
                group.raised = number != 0
            case "nosupersub" | "sub":
                group.raised = False
            case "v":
                group.hidden = number != 0
            case "cf":
                group.white = number in self.unseen_colours
            case "deleted":
                group.deleted = number != 0
            case "plain":
                self.group = _Group(group.destination, fallback_length=group.fallback_length)
            case "f":
                group.font = number
            case "uc":
                group.fallback_length = number
            case "ansicpg":
                self.code_page = number
            case "fcharset" if number in _CODE_PAGES:
                self.font_pages[group.font] = _CODE_PAGES[number]
            case "fftype":
                self.form.kind = number
            case "ffres":
                self.form.result = number
            case "ffdefres":
                self.form.default = number

    def _table(self, word: str) -> None:
        match word:
            case "intbl" | "pard":
                self.in_table = word == "intbl"
            case "trowd":
                self.continues = [False]
            case "clvmrg":
                self.continues[-1] = True
            case "cellx":
                self.continues.append(False)
            case "cell":
                self.row.append(self.cell + self.paragraph)
                self.cell, self.paragraph = [], []
            case "row":
                merged = dict(enumerate(self.continues))
                cells = [Cell(c, continues=merged.get(n, False)) for n, c in enumerate(self.row)]
                self.rows.append(cells)
                self.row = []

    def _end_paragraph(self) -> None:
        if self.in_table:
            self.cell += self.paragraph
        else:
            self.rows.append([Cell(cell) for cell in self.row])
            if any(self.rows):
                self.pieces.append(grid(self.rows, self.out))
            self.pieces += self.cell + self.paragraph
            self.rows, self.row, self.cell = [], [], []
        self.paragraph = []

    def _bytes(self, data: bytes) -> None:
        data, self.to_skip = data[self.to_skip :], max(self.to_skip - len(data), 0)
        encoding = "cp1252"
        if self.font_names.get(self.group.font, "").startswith(("Symbol", "Wingdings")):
            encoding = "latin-1"
        else:
            with suppress(LookupError):
                page = self.font_pages.get(self.group.font, self.code_page)
                encoding = codecs.lookup(f"cp{page}").name
        self._text(data.decode(encoding, "replace"))

    def _text(self, text: str) -> None:
        group = self.group
        if group.destination == "fonttbl":
            name = self.font_names.get(group.font, "") + text
            self.font_names[group.font] = name.strip("; ")[:100]
        elif group.destination in _COLLECTED:
            self.gathered.append(text)
        elif group.destination not in ("skipped", "shpinst"):
            font = self.font_names.get(group.font, "")
            self._show(text if text.isspace() else in_font(text, font))

    def _show(self, text: str) -> None:
        group = self.group
        if group.hidden and text.strip():
            self.paragraph.append(Hidden())
        elif group.white and text.strip():
            self.paragraph += [Hidden(), Run(" ")]
        elif not group.deleted and group.destination != "skipped":
            self.paragraph.append(Run(text, group.struck, group.raised))
