"""Parses XML safely, and reads HTML as a browser would show it. Nothing is fetched."""

import re
from typing import Any, NamedTuple

from lxml import etree

from mdt.case.values import Problem
from mdt.chart.readers import limits
from mdt.chart.readers.css import Style, StyleSheets
from mdt.chart.readers.document import Writer, from_base64, word_set
from mdt.chart.readers.flow import (
    BREAK,
    PICTURE,
    Cell,
    Embedded,
    Hidden,
    Piece,
    Run,
    Table,
    grid,
    in_font,
    is_white,
    write_flow,
)

Element = Any

# Those after "dd" are from the narrative of a CDA document.
_BLOCKS = word_set(
    "p div h1 h2 h3 h4 h5 h6 ul ol li dl dt section article header footer aside main nav pre hr "
    "blockquote address fieldset legend form figure figcaption center details summary tr dd "
    "paragraph list item caption"
)
_UNSEEN = {"head", "script", "style", "template", "title", "xml", "datalist"}
_OBJECTS = {"iframe", "frame", "object", "embed", "svg", "canvas", "video", "audio"}
_HIDING = {("display", "none"), ("visibility", "hidden"), ("visibility", "collapse")}
_HIDING |= {("mso-hide", "all"), ("opacity", "0")}
_NO_SIZE = re.compile(r"0(?:px|pt|em|%)?")


def parse_xml(data: bytes, out: Writer, encoding: str | None = None) -> Element:
    out.spend(limits.ELEMENTS, data.count(b"<") - data.count(b"</"))
    parser = etree.XMLParser(
        encoding=encoding, resolve_entities=False, no_network=True, remove_comments=True
    )
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        if "depth" in error.msg:
            raise Problem(limits.TOO_DEEP) from None
        raise Problem(
            f"Its XML is damaged at line {error.lineno}. Export it again, or paste its text."
        ) from None
    if (dtd := root.getroottree().docinfo.internalDTD) is not None and any(dtd.iterentities()):
        raise Problem("Its XML defines entities, which are not read. Export it again without them.")
    return root


def tag(element: Element) -> str:
    """An element's name without its namespace."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def read_html(text: str, out: Writer) -> None:
    out.spend(limits.ELEMENTS, text.count("<") - text.count("</"))
    # Unclosed tags nest deeper than the parser's usual limit, where it would silently stop.
    parser = etree.HTMLParser(encoding="utf-8", no_network=True, huge_tree=True)
    text = re.sub(r"(?i)</(?:html|body)\s*>", "", text)  # Browsers read on after them.
    root = etree.fromstring(text.encode(errors="replace") + b" ", parser)
    if parser.error_log.filter_from_fatals():
        raise Problem(limits.TOO_DEEP)
    if root is not None:
        write_flow(out, html_pieces(root, out))


def html_pieces(root: Element, out: Writer) -> list[Piece]:
    """What an HTML page, or the narrative of a FHIR or CDA record, shows."""
    pieces: list[Piece] = []
    sheets = StyleSheets(root, out)
    _Html(sheets, out).add(root, _Look(on_colour=sheets.may_colour), pieces)
    return pieces


class _Look(NamedTuple):
    struck: bool = False
    raised: bool = False
    keeps_lines: bool = False
    font: str = ""
    white: bool = False
    on_colour: bool = False
    """Whether something other than the white page may lie behind the text."""


class _Html:
    def __init__(self, sheets: StyleSheets, out: Writer) -> None:
        self.sheets, self.out = sheets, out

    def _look(self, element: Element, outer: _Look, pieces: list[Piece]) -> _Look | None:
        """How the element's text looks. If it is hidden, None, and `pieces` is told so."""
        name, style = tag(element), self.sheets.of(element)
        if _is_hidden(element, style):
            if "".join(element.itertext()).strip():
                pieces.append(Hidden())
            return None
        is_deleted = name in ("s", "del", "strike") or element.get("revised") == "delete"
        colour = style.get("color") or element.get("color")
        return _Look(
            outer.struck or is_deleted or any("line-through" in v for v in style.values()),
            outer.raised or name == "sup" or style.get("vertical-align") == "super",
            outer.keeps_lines
            or name in ("pre", "textarea")
            or "pre" in style.get("white-space", ""),
            style.get("font-family", "").partition(",")[0] or element.get("face", outer.font),
            is_white(colour) if colour else outer.white and name != "a",
            outer.on_colour or _is_on_colour(element, style),
        )

    def add(self, element: Element, outer: _Look, pieces: list[Piece]) -> None:
        name = tag(element)
        if not name or name in _UNSEEN or not (look := self._look(element, outer, pieces)):
            return
        if name in _BLOCKS or name == "table":
            _end_line(pieces)
        if name in ("li", "item"):
            pieces.append(Run("- "))
        if name == "br":
            pieces.append(BREAK)
        elif name == "table":
            self._add_table(element, look, pieces)
            return
        elif name in ("input", "select"):
            _add_text(f" {_answer(element)} ", look, pieces)
            return
        elif name in ("img", "renderMultiMedia"):
            pieces += _picture(element)
        elif name in _OBJECTS:
            pieces.append(Embedded("An embedded object"))
            return
        _add_text(element.text, look, pieces)
        for child in element:
            self.add(child, look, pieces)
            _add_text(child.tail, look, pieces)
        if name in _BLOCKS:
            _end_line(pieces)
        elif name in ("td", "th"):
            pieces.append(Run(" "))

    def _add_table(self, table: Element, look: _Look, pieces: list[Piece]) -> None:
        rows: list[list[Cell]] = [[]]

        def visit(parent: Element, look: _Look) -> None:
            """Finds rows and cells under any wrapper. Browsers show other text above the table."""
            _add_text(parent.text, look, pieces)
            for child in parent:
                name = tag(child)
                if name in ("td", "th"):
                    content: list[Piece] = []
                    self.add(child, look, content)
                    rows[-1].append(Cell(content, _span(child, "colspan"), _span(child, "rowspan")))
                elif name not in ("tr", "thead", "tbody", "tfoot", "form", "font"):
                    self.add(child, look, pieces)
                elif inner := self._look(child, look, pieces):
                    if name == "tr":
                        rows.append([])
                    visit(child, inner)
                _add_text(child.tail, look, pieces)

        visit(table, look)
        pieces.append(grid(rows, self.out))


def _is_hidden(element: Element, style: Style) -> bool:
    # Mail sets no size on a box, and a size again on what is in it.
    has_no_size = not len(element) and _NO_SIZE.fullmatch(style.get("font-size", ""))
    return element.get("hidden") is not None or bool(has_no_size or style.items() & _HIDING)


def _is_on_colour(element: Element, style: Style) -> bool:
    grounds = [element.get("bgcolor"), element.get("background")]
    grounds += [value for name, value in style.items() if name.startswith("background")]
    return style.get("position") in ("absolute", "fixed") or any(
        ground and ground not in ("none", "transparent") and not is_white(ground)
        for ground in grounds
    )


def _span(cell: Element, name: str) -> int:
    value = cell.get(name, "").strip()[:4]
    return max(int(value), 1) if value.isdecimal() else 1


def _add_text(text: str | None, look: _Look, pieces: list[Piece]) -> None:
    if text and look.white and not look.on_colour and not text.isspace():
        pieces.append(Hidden())
        text = " "
    if text and not look.keeps_lines:
        text = re.sub(r"\s+", " ", text)
        last = pieces[-1] if pieces else BREAK
        if isinstance(last, Table) or (isinstance(last, Run) and last.text[-1].isspace()):
            text = text.lstrip()
    if text:
        pieces.append(Run(in_font(text, look.font), look.struck, look.raised))


def _end_line(pieces: list[Piece]) -> None:
    last = pieces[-1] if pieces else BREAK
    if isinstance(last, Hidden) or (isinstance(last, Run) and last not in (BREAK, Run("- "))):
        pieces.append(BREAK)


def _answer(field: Element) -> str:
    """What a form's field shows."""
    if tag(field) == "select":
        options = list(field.iter("{*}option"))
        chosen = [option for option in options if option.get("selected") is not None]
        return ", ".join(option.text or "" for option in chosen or options[:1])
    kind = field.get("type", "").lower()
    if kind in ("checkbox", "radio"):
        return "☐" if field.get("checked") is None else "☒"
    is_unseen = kind in ("hidden", "password", "submit", "button", "reset")
    return "" if is_unseen else str(field.get("value", ""))


def _picture(image: Element) -> list[Piece]:
    source = image.get("src", "")
    is_spacer = {image.get("width"), image.get("height")} & {"0", "1"}
    if is_spacer or source.startswith("cid:"):  # A mail's own picture is one of its attachments.
        return []
    data = from_base64(source.partition(";base64,")[2])
    label = " ".join(image.get("alt", "").split())
    picture = Embedded(PICTURE, data)
    return [Run(f"[picture: {label}]"), picture] if label else [picture]
