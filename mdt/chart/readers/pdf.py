"""Reads a PDF as it looks on the page, with a mark wherever something could not be read.

pypdf checks the limits and reads forms and comments. PDFium gives the place of each letter and
line, and draws the page, which shows whether a word can be seen.
"""

import ctypes
import logging
import math
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO
from itertools import groupby, pairwise
from threading import RLock
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL import Image, ImageDraw
from pypdf import PdfReader, apply_configuration
from pypdf.errors import LimitReachedError
from pypdf.generic import IndirectObject, StreamObject

from mdt.case.values import Problem
from mdt.chart.readers import limits
from mdt.chart.readers.document import Writer
from mdt.chart.readers.flow import Run, in_font, styled
from mdt.chart.readers.images import LONGEST_SIDE
from mdt.chart.readers.layout import Rule, Word, write_page
from mdt.chart.readers.ocr import NO_OCR, ocr_installed, write_ocr

_PDFIUM = RLock()
"""PDFium must not be called from two threads at once."""
_PAINTING = re.compile(rb"(?<![A-Za-z/])(?:T[jJ]|re|[lc]|Do)(?![A-Za-z\d])")
_DRAWS = re.compile(rb"(/[^\s/<>\[\]()%]{1,127})(?:\s|%[^\r\n]{0,200}+){1,200}+Do\b")
_LEADS_AWAY = {"/P", "/Parent", "/Dest", "/A", "/AA", "/V", "/Metadata", "/PieceInfo"}
_UNNAMED_FIELD = re.compile(r"(?i)(?:text|check|combo|list|radio|drop|group|field|undefined)[\w ]*")
_ALL_PIXELS = limits.Limit(3_000_000_000, "pixels in its pictures")
_PAGE_PIXELS = limits.Limit(2 * limits.PIXELS.most, "pixels on one page")
_PREVIEW_SIDE = 1100
_CONTRAST = 12
"""The least difference, out of 255, between a word and its background if the word can be seen."""
_CURVES_IN_A_DRAWING = 150
_MAX_POINTS = 50_000
"""Lines past this many points on a page are a drawing, such as an ECG, and are not traced."""
# What the thread is told, by the pages that it holds for.
_PICTURE = "A picture on {} was not read."
_DRAWING = "A drawing on {} was not read."
_SCAN = "The scan on {} was not read."
_HIDDEN = "Hidden text on {} was not read."
_GARBLED = "Some characters on {} were not read."
_INK = "Marks or stamps added to {} were not read."
_SLASH = "A line drawn across text on {} was not read. Check whether it strikes the text out."
_OCR_LAYER = "The text on {} was made from a scan by OCR. Check its numbers against the original."

Point = tuple[float, float]


class Box(NamedTuple):
    """A rectangle in the PDF's own space, where y runs upwards."""

    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def around(cls, points: list[Point]) -> "Box":
        xs, ys = zip(*points, strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys))

    @property
    def corners(self) -> list[Point]:
        left, bottom, right, top = self
        return [(left, bottom), (right, bottom), (right, top), (left, top)]

    @property
    def sides(self) -> list[float]:
        """The shorter side, and the longer."""
        return sorted([self.right - self.left, self.top - self.bottom])

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.bottom <= y <= self.top

    def is_crossed(self, start: Point, end: Point) -> bool:
        """Whether a line at a slant runs through the box."""
        (x0, y0), (x1, y1) = sorted([start, end])
        left, right = max(x0, self.left), min(x1, self.right)
        heights = [y0 + (y1 - y0) * (x - x0) / (x1 - x0) for x in (left, right)]
        return left < right and min(heights) < self.top and max(heights) > self.bottom


class Style(NamedTuple):
    """What the letters of one text object share. `turn` is in quarters, or None for a slant."""

    font: str
    size: float
    turn: int | None
    invisible: bool
    order: int


class Letter(NamedTuple):
    """A letter, placed as in layout.py once the page is turned so that the letter is upright."""

    text: str
    left: float
    right: float
    baseline: float
    style: Style


@dataclass
class Drawing:
    """What a page shows besides its letters."""

    strokes: list[tuple[Point, Point]] = field(default_factory=list)
    covers: list[tuple[int, Box]] = field(default_factory=list)
    """Small opaque rectangles, each with the number of text objects drawn before it."""
    pictures: list[Box] = field(default_factory=list)
    ticks: list[Box] = field(default_factory=list)
    slashes: list[list[Point]] = field(default_factory=list)
    """The two ends of each line at a slant that is too long to be part of a tick."""
    curves: int = 0
    points: int = 0
    order: dict[int, int] = field(default_factory=dict)
    """The place in the order of drawing of each text object, by its address."""


@dataclass
class _File:
    """What earlier pages have shown."""

    pictures: set[int] = field(default_factory=set)
    """The pictures that OCR has had, so that a letterhead is read once."""
    is_wordlike: bool = False


def read_pdf(data: bytes, out: Writer) -> None:
    # Its warnings about a damaged file quote the file, and logs must hold no clinical text.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        # Pages are counted by listing them, which must not take long.
        with apply_configuration(page_tree_maximum_entries=10 * limits.PAGES.most):
            reader = _checked(data, out)
            _write_pages(data, reader, out)
            for file in reader.attachment_list:
                out.attach("A file attached to the PDF", file.name, file.content)
    except LimitReachedError:
        raise Problem("It is too large once unpacked. Attach only the pages that matter.") from None


def _checked(data: bytes, out: Writer) -> PdfReader:
    """Opens the file, and refuses one past a limit before PDFium, which has none, unpacks it."""
    reader = PdfReader(BytesIO(data))
    # A file that only restricts printing or editing opens with the empty password.
    if reader.is_encrypted and not reader.decrypt(""):
        raise Problem("It is locked with a password. Attach an unlocked copy, or paste its text.")
    if _get(reader.root_object, "/NeedsRendering") == True:  # noqa: E712 (pypdf's own boolean)
        raise Problem("It is an XFA form, which only Adobe Reader shows. Print it to a new PDF.")
    out.spend(limits.PAGES, len(reader.pages))
    counted: set[int] = set()
    for page in reader.pages:
        _count_streams([_get(page, "/Resources"), _get(page, "/Annots")], counted, out)
        contents = page.get_contents()
        pending = [(b"" if contents is None else contents.get_data(), _get(page, "/Resources"))]
        size = pixels = steps = 0
        while pending:  # A drawing counts each time that it is used.
            stream, resources = pending.pop()
            limits.PAGE_SIZE.check(size := size + len(stream) + 50)
            out.spend(limits.UNPACKED, len(stream))
            limits.PAGE_DRAWN.check(steps := steps + len(_PAINTING.findall(stream)))
            for name in _DRAWS.findall(stream):
                drawn = _get(resources, "/XObject", unquote(name.replace(b"#", b"%")))
                if _get(drawn, "/Subtype") == "/Form":
                    pending.append((drawn.get_data(), _get(drawn, "/Resources") or resources))
                else:
                    area = int(_get(drawn, "/Width") or 0) * int(_get(drawn, "/Height") or 0)
                    limits.PIXELS.check(area)
                    _PAGE_PIXELS.check(pixels := pixels + area)
        out.spend(limits.DRAWN, steps)
        out.spend(_ALL_PIXELS, pixels)
    return reader


def _count_streams(pending: list[Any], counted: set[int], out: Writer) -> None:
    """Counts the unpacked size of each font, pattern and drawing that these lead to, once."""
    while pending:
        node = pending.pop()
        node = node.get_object() if isinstance(node, IndirectObject) else node
        if isinstance(node, list):
            if id(node) not in counted:
                pending += node
        elif isinstance(node, dict) and id(node) not in counted:
            pending += [value for key, value in node.items() if key not in _LEADS_AWAY]
            if isinstance(node, StreamObject) and node.get("/Subtype") != "/Image":
                out.spend(limits.UNPACKED, len(node.get_data()))
        else:
            continue
        counted.add(id(node))


def _get(node: Any, *keys: str) -> Any:
    for key in keys:
        node = node[key] if isinstance(node, dict) and key in node else None
    return node


def _write_pages(data: bytes, reader: PdfReader, out: Writer) -> None:
    gaps: dict[str, list[int]] = defaultdict(list)
    with _PDFIUM, closing(pdfium.PdfDocument(data)) as document:
        file = _File()
        for number, source in enumerate(reader.pages, 1):
            with closing(document[number - 1]) as page:
                notes = [note.get_object() for note in source.annotations or []]
                out.spend(limits.DRAWN, 50 * len(notes))
                for gap in _Page(page, number, out, file).write(notes):
                    gaps[gap].append(number)
            out.write()
    if not out.has_content and (file.pictures or _SCAN in gaps or _PICTURE in gaps):
        advice = "Attach a clearer copy, or type it in." if ocr_installed() else NO_OCR
        raise Problem(f"It is a scan with no text. {advice}")
    for gap, pages in gaps.items():
        out.gap(gap.format(_page_list(pages)))


def _page_list(pages: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(pages), lambda p: p[1] - p[0])]
    listed = ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)
    return f"page {listed}" if len(pages) == 1 else f"pages {listed}"


def _turned(x: float, y: float, turn: int) -> Point:
    """A point of the PDF, as seen when text that is turned by so many quarters reads upright."""
    return ((x, -y), (y, x), (-x, y), (-y, -x))[turn]


class _Page:
    """Reads one page."""

    def __init__(self, page: Any, number: int, out: Writer, file: _File) -> None:
        self.page, self.number, self.out = page, number, out
        self.file = file
        self.gaps: dict[str, None] = {}
        self.drawing = Drawing()
        self.shown: list[Box] = []
        self.bounds = Box(*page.get_bbox())
        self.rotation = page.get_rotation()
        page.set_rotation(0)
        self.scale = _PREVIEW_SIDE / self.bounds.sides[1]
        self.preview = np.asarray(page.render(self.scale, grayscale=True).to_pil())

    def write(self, notes: list[Any]) -> list[str]:
        """Writes the page, with its annotations. Returns what the thread is to be told of it."""
        _trace(self.page.raw, pdfium.PdfMatrix(), self.drawing, is_form=False)
        notes = [note for note in notes if isinstance(note, dict)]
        self.drawing.strokes += [stroke for note in notes for stroke in _strikes(note)]
        by_turn: dict[int | None, list[list[Letter]]] = defaultdict(list)
        for letters in self._visible(list(_words(_letters(self.page, self.drawing, self.file)))):
            by_turn[letters[0].style.turn].append(letters)
        slanted = by_turn.pop(None, [])
        turns = sorted(by_turn, key=lambda turn: -len(by_turn[turn])) or [self.rotation // 90]
        for turn in turns:
            level, upright = _rules(self.drawing.strokes, turn or 0)
            words = [_word(letters, level) for letters in by_turn[turn]]
            if turn == turns[0]:
                words += self._answers(notes, words, turn or 0)
                words += self._figures(bool(words or slanted), turn or 0)
            write_page(self.out, _without_doubles(words), level, upright)
        if slanted:
            self.out.write(" ".join("".join(letter.text for letter in word) for word in slanted))
        self._write_comments(notes)
        for gap in self.gaps:
            if gap not in (_PICTURE, _SCAN):
                self.out.mark(gap.format(f"page {self.number}"))
        return list(self.gaps)

    def _visible(self, words: list[list[Letter]]) -> list[list[Letter]]:
        """The words that show on the page, or lie unseen on a scan as its text."""
        garbled = sum(any(letter.text == "\ufffd" for letter in word) for word in words)
        if garbled:
            self.gaps[_GARBLED] = None
        if garbled > len(words) / 2:
            self.drawing.pictures = [self.bounds]
            return []
        kept, shows = [], True
        for word in words:
            first, style = word[0], word[0].style
            text = "".join(letter.text for letter in word)
            box = _box(first.left, word[-1].right, first.baseline, 0.6 * style.size, style.turn)
            middle = ((box.left + box.right) / 2, (box.bottom + box.top) / 2)
            # Dots say too little, and a font for another script may be missing here.
            if style.turn is not None and re.search("[A-Za-z0-9]", text):
                covered = any(n > style.order and c.holds(*middle) for n, c in self.drawing.covers)
                shows = style.size >= 1 and not covered and self._has_ink(box)
                if style.invisible:
                    shows = any(picture.holds(*middle) for picture in self.drawing.pictures)
                    self.gaps |= {_OCR_LAYER: None} if shows else {}
            elif not text.isascii():
                shows = not style.invisible or _OCR_LAYER in self.gaps
            if shows:
                kept.append(word)
                self.shown.append(box)
            else:
                self.gaps[_HIDDEN] = None
        return kept

    def _pixels(self, box: Box, scale: float) -> tuple[int, int, int, int]:
        """The left, top, right and bottom of a box in a drawing of the page."""
        x, y = self.bounds.left, self.bounds.top
        edges = (box.left - x, y - box.top, box.right - x, y - box.bottom)
        left, top, right, bottom = (max(round(edge * scale), 0) for edge in edges)
        return left, top, right, bottom

    def _has_ink(self, box: Box) -> bool:
        left, top, right, bottom = self._pixels(box, self.scale)
        area = self.preview[top : bottom + 1, left : right + 1]
        return bool(area.size and int(area.max()) - int(area.min()) >= _CONTRAST)

    def _answers(self, notes: list[Any], words: list[Word], turn: int) -> list[Word]:
        """What was entered in a form's fields, each placed on the line of its printed label."""
        answers = []
        for note in notes:
            if note.get("/Subtype") != "/Widget" or not (answer := _answer(note)):
                continue
            if int(_get(note, "/F") or 0) & 0b100010:  # The flags Hidden and NoView.
                self.gaps[_HIDDEN] = None
                continue
            left, right, top, bottom = _extent(_rectangle(note), turn)
            beside = [w for w in words if top < w.baseline - w.size / 3 < bottom]
            label = min(beside, key=lambda w: (w.baseline, abs(w.right - left)), default=None)
            name = str(_inherited(note, "/TU") or _inherited(note, "/T") or "")
            is_labelled = label and (label.left < left or _inherited(note, "/FT") == "/Btn")
            if name and not is_labelled and not _UNNAMED_FIELD.fullmatch(name):
                answer = f"{name.rstrip(': ')}: {answer}"
            baseline, size = (label.baseline, label.size) if label else (min(top + 10, bottom), 10)
            answers.append(Word("; ".join(answer.splitlines()), left, right, baseline, size))
        return answers

    def _figures(self, has_text: bool, turn: int) -> list[Word]:
        """What stands for the pictures and drawn ticks."""
        drawing = self.drawing
        small = [box for box in drawing.pictures if box.sides[0] >= 5 and box.sides[1] < 30]
        large = [box for box in drawing.pictures if box.sides[1] >= 30]
        if len(large) > 4:  # A scanner may save a page in strips.
            large = [Box.around([corner for box in large for corner in box.corners])]
        large = [box for box in large if box.sides[0] >= 8 and _OCR_LAYER not in self.gaps]
        if not has_text:
            is_blank = not drawing.pictures and not self._has_ink(self.bounds)
            large, small = [] if is_blank else [self.bounds], []
        elif drawing.curves > _CURVES_IN_A_DRAWING:
            self.gaps[_DRAWING] = None
        elif any(box.is_crossed(*ends) for ends in drawing.slashes for box in self.shown):
            self.gaps[_SLASH] = None
        if small:
            self.gaps[_PICTURE] = None
        marks = [("[picture, not read]", box) for box in small]
        if has_text and _DRAWING not in self.gaps:
            marks += [("[drawn mark]", box) for box in drawing.ticks]
        words = []
        for text, box in marks:
            left, right, _, bottom = _extent(box, turn)
            words.append(Word(text, left, right, bottom - 1, 10))
        for box in large:
            left, right, top, _ = _extent(box, turn)
            words.append(Word("", left, right, top, 1, partial(self._write_picture, box, turn)))
        return words

    def _write_picture(self, box: Box, turn: int) -> None:
        gap = _SCAN if box == self.bounds else _PICTURE
        place = f"page {self.number}"
        if ocr_installed() and self.out.spent[limits.OCR_PICTURES] < limits.OCR_PICTURES.most:
            picture = self._picture(box).rotate(-90 * turn, expand=True)
            if (key := hash(picture.tobytes())) in self.file.pictures:
                self.out.mark(f"A picture on {place} repeats an earlier one.")
                return
            self.file.pictures.add(key)
            self.out.spend(limits.OCR_PICTURES)
            write_ocr(self.out, picture, place if gap == _SCAN else f"a picture on {place}")
            return
        if ocr_installed():
            self.out.gap(f"OCR reads only the first {limits.OCR_PICTURES.most} pictures of a file.")
        self.gaps[gap] = None
        self.out.mark(gap.format(place))

    def _picture(self, box: Box) -> Image.Image:
        """That part of the page, without the words that have been read already."""
        scale = min(1.5 * LONGEST_SIDE / self.bounds.sides[1], LONGEST_SIDE / box.sides[1])
        page: Image.Image = self.page.render(scale).to_pil().convert("RGB")
        pen = ImageDraw.Draw(page)
        for word in self.shown:
            left, top, right, bottom = self._pixels(word, scale)
            margin = (bottom - top) / 2
            pen.rectangle((left, top - margin, right, bottom + margin), "white")
        left, top, right, bottom = self._pixels(box, scale)
        left, top = min(left, page.width), min(top, page.height)
        return page.crop((left, top, min(right, page.width), min(bottom, page.height)))

    def _write_comments(self, notes: list[Any]) -> None:
        for note in notes:
            kind, text = note.get("/Subtype"), str(_get(note, "/Contents") or "")
            if kind in ("/Ink", "/Stamp", "/Line", "/PolyLine", "/Circle"):
                self.gaps[_INK] = None
            if kind == "/FileAttachment" and (file := _get(note, "/FS", "/EF", "/F")) is not None:
                name = str(_get(note, "/FS", "/F"))
                self.out.attach(f"A file attached to page {self.number}", name, file.get_data())
            elif text and kind not in ("/Link", "/Widget", "/Popup"):
                self.out.write(styled([Run(text, struck=kind == "/StrikeOut")]))


def _trace(parent: Any, matrix: Any, drawing: Drawing, *, is_form: bool) -> None:
    """Adds the objects of a page, or of a drawing nested in it, to `drawing`."""
    count = raw.FPDFFormObj_CountObjects if is_form else raw.FPDFPage_CountObjects
    get = raw.FPDFFormObj_GetObject if is_form else raw.FPDFPage_GetObject
    own = raw.FS_MATRIX()
    for index in range(count(parent)):
        item = get(parent, index)
        kind = raw.FPDFPageObj_GetType(item)
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            drawing.order[ctypes.addressof(item.contents)] = len(drawing.order)
        elif raw.FPDFPageObj_GetMatrix(item, own):
            placed = pdfium.PdfMatrix.from_raw(own).multiply(matrix)
            if kind == raw.FPDF_PAGEOBJ_FORM:
                _trace(item, placed, drawing, is_form=True)
            elif kind == raw.FPDF_PAGEOBJ_IMAGE:
                box = Box(*placed.on_rect(0, 0, 1, 1))
                drawing.pictures.append(box)
            elif kind == raw.FPDF_PAGEOBJ_PATH:
                _trace_path(item, placed, drawing)


def _trace_path(path: Any, matrix: Any, drawing: Drawing) -> None:
    drawing.points += (count := raw.FPDFPath_CountSegments(path))
    if drawing.points > _MAX_POINTS:
        drawing.curves += count
        return
    filled, stroked = ctypes.c_int(), ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path, filled, stroked)
    x, y = ctypes.c_float(), ctypes.c_float()
    shapes: list[list[Point]] = []
    curves = 0
    for index in range(count):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        kind = raw.FPDFPathSegment_GetType(segment)
        if kind == raw.FPDF_SEGMENT_MOVETO or not shapes:
            shapes.append([])
        curves += kind == raw.FPDF_SEGMENT_BEZIERTO
        shapes[-1].append(matrix.on_point(x.value, y.value))
    # A rounded box or a bullet has 12 points of curve.
    drawing.curves += curves // 3 if curves > 12 else 0
    for points in shapes if filled.value or stroked.value else []:
        box = Box.around(points)
        sloped = sum(min(abs(a[0] - b[0]), abs(a[1] - b[1])) > 1 for a, b in pairwise(points))
        if box.sides[0] <= 2.5:
            across, down = (box.left + box.right) / 2, (box.bottom + box.top) / 2
            is_level = box.right - box.left > box.top - box.bottom
            ends = ((box.left, down), (box.right, down))
            drawing.strokes.append(ends if is_level else ((across, box.bottom), (across, box.top)))
        elif sloped and not curves:
            drawing.curves += sloped
            if stroked.value and sloped <= 2 and box.sides[1] < 16:
                drawing.ticks.append(box)
            elif stroked.value and len(points) == 2:
                drawing.slashes.append(points)
        elif not curves:
            if stroked.value:
                drawing.strokes += pairwise(points)
            is_opaque = filled.value and not raw.FPDFPageObj_HasTransparency(path)
            if is_opaque and len(shapes) == 1 and box.sides[0] < 30 and len(drawing.covers) < 500:
                drawing.covers.append((len(drawing.order), box))


def _letters(page: Any, drawing: Drawing, file: _File) -> Iterator[Letter]:
    """The page's letters in the order in which PDFium reads them."""
    styles: dict[int, Style] = {}
    rect, x, y = raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    with closing(page.get_textpage()) as handle:
        text = handle.raw
        limits.PAGE_CHARACTERS.check(count := handle.count_chars())
        # A page of figures shows nothing either way, so one page of words settles it for the rest.
        file.is_wordlike |= _is_wordlike(handle.get_text_range(0, min(count, 500)))
        for index in range(count):
            code = raw.FPDFText_GetUnicode(text, index)
            item = raw.FPDFText_GetTextObject(text, index)
            if not item or (code in (10, 13, 32) and raw.FPDFText_IsGenerated(text, index)):
                continue
            address = ctypes.addressof(item.contents)
            if not (style := styles.get(address)):
                style = styles[address] = _style(text, index, item, drawing.order.get(address, 0))
            raw.FPDFText_GetLooseCharBox(text, index, rect)
            raw.FPDFText_GetCharOrigin(text, index, x, y)
            turn = style.turn or 0
            left, baseline = _turned(x.value, y.value, turn)
            right = (rect.right, rect.top, -rect.left, -rect.bottom)[turn]
            if code == 2 and raw.FPDFText_IsHyphen(text, index):
                letter = "-"
            elif code > 0x10FFFF or (code < 32 and code not in (9, 10, 13)):
                letter = "\ufffd"
            elif code > 0xEFFF or "ding" in style.font:
                letter = in_font(chr(code), style.font)
            elif code != 32 and raw.FPDFText_HasUnicodeMapError(text, index):
                # A bitmap font has no name and no map, but its codes are often ASCII.
                is_ascii = file.is_wordlike and not style.font and code < 127
                letter = chr(code) if is_ascii else "\ufffd"
            else:
                letter = chr(code)
            yield Letter(letter, left, max(right, left), baseline, style)


def _is_wordlike(text: str) -> bool:
    words = re.findall(r"\b[A-Za-z][a-z]{2,}\b", text)
    sayable = [word for word in words if re.search("[aeiouy]", word)]
    return len("".join(sayable)) > 0.25 * len(text) and len(sayable) > 0.9 * len(words)


def _style(text: Any, index: int, item: Any, order: int) -> Style:
    matrix, name = raw.FS_MATRIX(), ctypes.create_string_buffer(200)
    raw.FPDFText_GetMatrix(text, index, matrix)
    raw.FPDFText_GetFontInfo(text, index, name, len(name), None)
    points = raw.FPDFText_GetFontSize(text, index)
    quarters = math.atan2(matrix.b * points, matrix.a * points) / (math.pi / 2)
    size = abs(points) * math.hypot(matrix.c, matrix.d)
    if not name.value:  # A Type 3 font has a scale of its own, so its letters are measured.
        edges = [ctypes.c_float() for _ in range(4)]
        raw.FPDFPageObj_GetBounds(item, *edges)
        size = size if 4 <= size <= 40 else max(Box(*(e.value for e in edges)).sides[0], 8)
    return Style(
        font=name.value.decode("latin-1"),
        size=size or 0.1,
        turn=round(quarters) % 4 if abs(quarters - round(quarters)) < 0.1 else None,
        invisible=raw.FPDFTextObj_GetTextRenderMode(item) == raw.FPDF_TEXTRENDERMODE_INVISIBLE,
        order=order,
    )


def _words(letters: Iterator[Letter]) -> Iterator[list[Letter]]:
    word: list[Letter] = []
    for letter in letters:
        is_blank = letter.text.isspace() or (letter.text == "_" and not word)
        if word and (is_blank or not _continues(word[-1], letter)):
            yield word
            word = []
        if not is_blank:
            word.append(letter)
    if word:
        yield word


def _continues(last: Letter, letter: Letter) -> bool:
    if letter.style.turn is None or last.style.turn is None:
        return letter.style.turn == last.style.turn
    size = max(last.style.size, letter.style.size)
    return (
        (letter.style.turn, letter.style.invisible) == (last.style.turn, last.style.invisible)
        and abs(letter.baseline - last.baseline) < 0.65 * size
        and last.left - 0.3 * size <= letter.left < last.right + 0.15 * size
    )


def _word(letters: list[Letter], level: list[Rule]) -> Word:
    """The letters as text, with those that are raised or struck out marked as such."""
    size = max(letter.style.size for letter in letters)
    baseline = max(letter.baseline for letter in letters if letter.style.size > 0.9 * size)
    through = level[
        bisect(level, (baseline - 0.55 * size,)) : bisect(level, (baseline - size / 8,))
    ]
    text = "".join(letter.text for letter in letters)
    if not any(map(str.isalnum, text)):
        through = []  # Such as a point on a graph's line.
    if through or any(baseline - letter.baseline > 0.15 * size for letter in letters):
        text = styled(
            Run(
                letter.text,
                struck=any(r.start < (letter.left + letter.right) / 2 < r.end for r in through),
                raised=baseline - letter.baseline > 0.15 * size,
            )
            for letter in letters
        )
    if not text.isascii():
        # PDFium gives a letter beyond the first 65,536 in two halves on some systems.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return Word(text.rstrip("_"), letters[0].left, letters[-1].right, baseline, size)


def _without_doubles(words: list[Word]) -> list[Word]:
    """Drops a word that is drawn again on top of itself, as bold is faked and an X is drawn."""
    kept: list[Word] = []
    for word in sorted(words, key=lambda word: (word.text, round(word.baseline / 4), word.left)):
        last = kept[-1] if kept and kept[-1].text == word.text and word.text else None
        if not last or math.dist((last.left, last.baseline), (word.left, word.baseline)) > 1.5:
            kept.append(word)
    return kept


def _rules(strokes: list[tuple[Point, Point]], turn: int) -> tuple[list[Rule], list[Rule]]:
    """The level and the upright strokes, each in order."""
    level, upright = set(), set()
    for start, end in strokes:
        left, right, top, bottom = _extent(Box.around([start, end]), turn)
        if bottom - top < 1 and right - left > 2:
            level.add(Rule(top, left, right))
        elif right - left < 1 and bottom - top > 2:
            upright.add(Rule(left, top, bottom))
    return sorted(level), sorted(upright)


def _extent(box: Box, turn: int) -> tuple[float, float, float, float]:
    """The left, right, top and bottom of a box once the page is turned."""
    x0, y0 = _turned(box.left, box.bottom, turn)
    x1, y1 = _turned(box.right, box.top, turn)
    return min(x0, x1), max(x0, x1), min(y0, y1), max(y0, y1)


def _box(left: float, right: float, bottom: float, height: float, turn: int | None) -> Box:
    """The reverse of `_extent`. Each turn undoes itself, since it also flips the page."""
    return Box.around(
        [_turned(left, bottom, turn or 0), _turned(right, bottom - height, turn or 0)]
    )


def _rectangle(note: Any) -> Box:
    x0, y0, x1, y1 = [float(edge.get_object()) for edge in _get(note, "/Rect") or []] or [0] * 4
    return Box.around([(x0, y0), (x1, y1)])


def _strikes(note: Any) -> Iterator[tuple[Point, Point]]:
    """The lines that a comment draws through text."""
    if note.get("/Subtype") != "/StrikeOut":
        return
    numbers = [float(number) for number in _get(note, "/QuadPoints") or []]
    points = list(zip(numbers[::2], numbers[1::2], strict=False))
    for box in [Box.around(points[n : n + 4]) for n in range(0, len(points), 4)] or [
        _rectangle(note)
    ]:
        middle = (box.bottom + box.top) / 2
        yield (box.left, middle), (box.right, middle)


def _inherited(note: Any, key: str) -> Any:
    for _ in range(20):
        if (value := _get(note, key)) is not None or (note := _get(note, "/Parent")) is None:
            break
    return value


def _answer(note: Any) -> str:
    """What a form's field shows."""
    kind, value = _inherited(note, "/FT"), _inherited(note, "/V")
    flags = int(_inherited(note, "/Ff") or 0)
    if kind == "/Sig" or flags & 0x12000:  # A password, or a button to press.
        return ""
    if kind == "/Btn":
        return "☐" if (_get(note, "/AS") or value or "/Off") == "/Off" else "☒"
    options = [option.get_object() for option in _inherited(note, "/Opt") or []]
    shown = {str(option[0]): str(option[1]) for option in options if isinstance(option, list)}
    values = value if isinstance(value, list) else [value or ""]
    return ", ".join(shown.get(str(each), str(each)) for each in values).strip()
