"""Reads a Word file as it looks on the page, with its tracked changes accepted.

python-docx's own text leaves out insertions, content controls and text boxes, where letters
and forms keep doses and allergies, so this walks the XML.
"""

import re
from functools import cached_property
from itertools import islice

from mdt.case.values import Problem
from mdt.chart.readers.document import Writer
from mdt.chart.readers.flow import (
    BREAK,
    PICTURE,
    Cell,
    Embedded,
    Hidden,
    Piece,
    Run,
    grid,
    in_font,
    is_white,
    write_flow,
)
from mdt.chart.readers.markup import Element, tag
from mdt.chart.readers.office import Link, Package, attribute, is_on

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SKIPPED = {"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "instrText", "rt"}
_SWITCHES = ("strike", "dstrike", "vanish")
_LIST_STYLES = ("ListBullet", "ListNumber")
_PROPERTIES = {"rPr", "pPr", "tcPr", "tblPr", "tblPrEx"}
_BEHIND_TEXT = re.compile(rb'<w:background |behindDoc="(?:1|true)"|z-index:-')
_NOTES = {"footnote": "Footnote", "endnote": "Endnote", "comment": "Comment"}

Format = dict[str, str | bool]
"""Those properties of a run that change its meaning, by Word's names for them."""


def read_word(package: Package, out: Writer) -> None:
    main = package.main()
    styles = _Styles(package, main)

    def write(*kinds: str) -> None:
        parts = [_Part(package, name, styles).pieces for name in package.linked(main, *kinds)]
        for number, pieces in enumerate(parts):
            if pieces not in parts[max(number - 20, 0) : number]:
                write_flow(out, pieces)
                out.write()

    write("header")
    body = _Part(package, main, styles).pieces
    write_flow(out, body)
    out.write()
    write("footnotes", "endnotes", "comments", "footer")
    if not out.has_content and any(isinstance(p, Embedded) and p.what == PICTURE for p in body):
        raise Problem("It holds only pictures. Attach a copy with text, or type it in.")


class _Styles:
    def __init__(self, package: Package, main: str) -> None:
        self._elements = {
            attribute(style, "styleId"): style
            for part in package.linked(main, "styles")
            for style in package.xml(part).iterfind("{*}style")
        }
        self._formats: dict[str, Format] = {}
        self._has_backdrop = any(map(_BEHIND_TEXT.search, package.parts.values()))

    def is_on_colour(self, text: Element) -> bool:
        """Whether something other than the white page may lie behind the text."""
        around = list(text.iterancestors())
        if self._has_backdrop or any(tag(each) == "txbxContent" for each in around):
            return True
        return any(
            _is_shaded(properties)
            or self.named_in(properties, tag(properties).replace("Pr", "Style")).get("shaded")
            for each in around
            for properties in islice(each, 2)
            if tag(properties) in _PROPERTIES
        )

    def named_in(self, properties: Element | None, key: str) -> Format:
        """The format of the style that a paragraph or a run names."""
        return {} if properties is None else self._of(attribute(properties.find("{*}" + key)))

    def _of(self, name: str) -> Format:
        if name not in self._formats and (style := self._elements.get(name)) is not None:
            self._formats[name] = {}  # A style may be based on itself.
            self._formats[name] = self.named_in(style, "basedOn") | _format(style.find("{*}rPr"))
            if _is_shaded(style):
                self._formats[name]["shaded"] = True
        return self._formats.get(name, {})


def _is_shaded(properties: Element) -> bool:
    for shading in properties.iter("{*}shd", "{*}highlight"):
        pattern, fill = attribute(shading), attribute(shading, "fill")
        if pattern not in ("", "clear", "nil", "none", "white"):
            return True
        if fill not in ("", "auto") and not is_white(fill):
            return True
    return False


def _format(properties: Element | None) -> Format:
    found: Format = {}
    for child in [] if properties is None else properties:
        name = tag(child)
        if name in _SWITCHES:
            found[name] = is_on(child)
        elif name == "color":
            found["white"] = is_white(attribute(child))
        elif name == "vertAlign":
            found["raised"] = attribute(child) == "superscript"
        elif name == "position" and attribute(child).isdecimal() and int(attribute(child)) > 3:
            found["raised"] = True
        elif name == "rFonts" and (font := attribute(child, "ascii")):
            found["font"] = font
    return found


class _Part:
    """The body, a header or the footnotes."""

    def __init__(self, package: Package, name: str, styles: _Styles) -> None:
        self.package, self.name, self.styles = package, name, styles
        self.pieces: list[Piece] = []
        self._add(package.xml(name), {}, self.pieces)

    @cached_property
    def links(self) -> dict[str, Link]:
        return self.package.links(self.name)

    def _add(self, node: Element, look: Format, pieces: list[Piece]) -> None:
        name = tag(node)
        if name in _SKIPPED:
            return
        if (text := _own_text(node, name, look)) is not None:
            if look.get("white") and text.strip() and not self.styles.is_on_colour(node):
                pieces += [Hidden(), Run(" ")]
            elif not look.get("vanish"):
                struck = bool(look.get("strike") or look.get("dstrike"))
                pieces.append(Run(text, struck, bool(look.get("raised"))))
            elif text.strip():
                pieces.append(Hidden())
            return
        if (drawn := self.package.drawn(node, self.links)) is not None:
            pieces += drawn
            return
        match name:
            case "p":
                properties = node.find("{*}pPr")
                look = self.styles.named_in(properties, "pStyle")
                in_list = attribute(node.find("{*}pPr/{*}pStyle")).startswith(_LIST_STYLES)
                if in_list or attribute(node.find("{*}pPr/{*}numPr/{*}numId")) not in ("", "0"):
                    pieces.append(Run("- "))
            case "r":
                properties = node.find("{*}rPr")
                look = look | self.styles.named_in(properties, "rStyle") | _format(properties)
            case "sup":
                look = look | {"raised": True}
            case "txbxContent":
                pieces.append(BREAK)
            case "sdt" if is_on(node.find("{*}sdtPr/{*}showingPlcHdr")):
                # "Choose an item", or a first option that nobody chose.
                is_block = node.find("{*}sdtContent/{*}p") is not None
                pieces.append(Run("[not filled in]\n" if is_block else "[not filled in]"))
                return
            case "tbl":
                rows = [row for row in _inside(node, "tr") if row.find("{*}trPr/{*}del") is None]
                pieces.append(grid([self._cells(row) for row in rows], self.package.out))
                return
            case "altChunk" | "OLEObject":
                link = self.links.get(attribute(node, "id"))
                data = self.package.parts[link.part] if link else b""
                pieces.append(Embedded("An embedded document", data, link.part if link else ""))
            case "footnote" | "endnote" | "comment" if not attribute(node, "type"):
                pieces.append(Run(f"{_NOTES[name]} {attribute(node, 'id')}: "))
        for child in node:
            self._add(child, look, pieces)
        if name == "p":
            pieces.append(BREAK)

    def _cells(self, row: Element) -> list[Cell]:
        skipped = attribute(row.find("{*}trPr/{*}gridBefore"))
        cells = [Cell([], int(skipped))] if skipped not in ("", "0") else []
        for cell in _inside(row, "tc"):
            content: list[Piece] = []
            self._add(cell, {}, content)
            columns = int(attribute(cell.find("{*}tcPr/{*}gridSpan")) or 1)
            merge = cell.find("{*}tcPr/{*}vMerge")
            continues = merge is not None and attribute(merge) != "restart"
            cells.append(Cell(content, max(columns, 1), continues=continues))
        return cells


def _inside(parent: Element, name: str) -> list[Element]:
    """A table's rows or a row's cells, including those that a content control wraps."""
    found = []
    for child in parent:
        if tag(child) == name:
            found.append(child)
        elif tag(child) in ("sdt", "sdtContent", "customXml", "ins", "moveTo"):
            found += _inside(child, name)
    return found


def _own_text(node: Element, name: str, look: Format) -> str | None:
    """The text that an element stands for, or None if it only holds other elements."""
    match name:
        case "t":
            return in_font(node.text or "", str(look.get("font", "")))
        case "sym":
            return in_font(chr(int(attribute(node, "char"), 16)), attribute(node, "font"))
        case "checkBox":
            state = node.find("{*}checked")
            return "☒" if is_on(node.find("{*}default") if state is None else state) else "☐"
        case "ddList":
            options = [attribute(option) for option in node.iterfind("{*}listEntry")]
            chosen = attribute(node.find("{*}result")) or attribute(node.find("{*}default"))
            return dict(enumerate(options)).get(int(chosen or 0), "")
        case "footnoteReference" | "endnoteReference" | "commentReference":
            return f" [{name.removesuffix('Reference')} {attribute(node, 'id')}]"
    return _CHARACTERS.get(name)
