"""Reads the text in scans and photos on this machine, if the `ocr` extra is installed."""

import math
import re
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from statistics import median
from typing import TYPE_CHECKING, Any, NamedTuple

from mdt.case.values import Problem
from mdt.chart.readers import limits
from mdt.chart.readers.document import DOUBT, Writer
from mdt.chart.readers.images import pictures
from mdt.chart.readers.layout import Word, write_page

if TYPE_CHECKING:
    from PIL.Image import Image

NO_OCR = (
    "Attach a copy with text, or type it in. "
    "To read scans and photos, the site can install mdt-assistant[ocr]."
)
_LEGIBLE = 0.6
"""The confidence below which a line is not passed on."""
_UPRIGHT = 0.85
"""The mean confidence below which the page is tried another way up."""
_SURE = 0.95
"""The confidence below which a number is named as doubtful."""
_LETTER_FOR_DIGIT = re.compile(r"\d[OoIl]\d|\d[.,][OoIlSB]\b|\b[OoIl][.,]\d|\d[Oo]+\b|\b[OIl]\d\d")
_MAX_DOUBTS = 8


class _Line(NamedTuple):
    text: str
    confidence: float
    corners: list[list[float]]
    """Clockwise from the top left."""
    words: list[tuple[str, float]]


def ocr_installed() -> bool:
    return find_spec("rapidocr") is not None


def read_picture(data: bytes, out: Writer) -> None:
    if not ocr_installed():
        raise Problem(f"It is a picture. {NO_OCR}")
    for picture in pictures(data):
        out.spend(limits.OCR_PICTURES)
        write_ocr(out, picture, "the picture")
    if not out.has_content:
        raise Problem("It is a picture, and OCR found no text in it.")


def write_ocr(out: Writer, picture: "Image", what: str) -> None:
    """Writes the picture's text between marks, and names the doubtful values in a gap."""
    lines = _upright_lines(picture)
    legible = [line for line in lines if line.confidence >= _LEGIBLE]
    if not legible:
        out.unread(f"{what[0].upper()}{what[1:]} was not read: OCR found no text in it.")
        return
    out.mark(
        f"The text of {what} was read by OCR, and may hold mistakes. (?) follows a doubtful value. "
        "Anything else in it, such as a line that strikes text out, was not read."
    )
    slope = median(_slope(line) for line in sorted(legible, key=_width)[len(legible) // 2 :])
    words = [_word(line, slope) for line in legible]
    write_page(out, words)
    out.mark("End of OCR.")
    out.gap(f"The text of {what} was read by OCR. Check its numbers against the original.")
    if doubts := [_with_label(word, words) for word in words if word.text.endswith(DOUBT)]:
        more = f", and {len(doubts) - _MAX_DOUBTS} more" if len(doubts) > _MAX_DOUBTS else ""
        out.gap(f"OCR is unsure of “{'”, “'.join(doubts[:_MAX_DOUBTS])}”{more}.")
    if len(legible) < len(lines):
        out.unread(f"Some of the writing in {what} was not legible, and was not read.")


def _with_label(word: Word, words: list[Word]) -> str:
    """A value after the first words of its row, so that it can be found."""
    row = (other for other in words if abs(other.baseline - word.baseline) < word.size / 2)
    first = min(row, key=lambda other: other.left)
    shown = [word] if first is word else [first, word]
    return " … ".join(each.text.removesuffix(DOUBT)[:50] for each in shown)


def _upright_lines(picture: "Image") -> list[_Line]:
    from PIL import Image

    page = Image.new("RGB", picture.size, "white")
    page.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    first = _lines(page)
    if not first:
        return []
    sideways = median(_width(line) / _height(line) for line in first) < 1
    tries = [] if sideways else [first]
    for angle in (90, 270) if sideways else (180,):
        if not any(_confidence(lines) >= _UPRIGHT for lines in tries):
            tries.append(_lines(page.rotate(angle, expand=True)))
    return max(tries, key=_confidence)


def _lines(page: "Image") -> list[_Line]:
    if min(page.size) < 8 or max(page.size) > 60 * min(page.size):
        return []  # It holds no line of text, and the engine would enlarge it hugely.
    found = _engine()(page, use_cls=False, return_word_box=True, text_score=0.0)
    if not getattr(found, "txts", None):
        return []
    return [
        _Line(text.strip(), float(score), box.tolist(), [(word[0], word[1]) for word in words])
        for text, score, box, words in zip(
            found.txts, found.scores, found.boxes, found.word_results, strict=False
        )
        if text.strip()
    ]


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    # The models come in its package. Given their paths, it never downloads one.
    models = {m.name: str(m) for m in (files("rapidocr") / "models").iterdir()}
    paths = {
        f"{part}.model_path": next(p for name, p in models.items() if f"_{part.lower()}_" in name)
        for part in ("Det", "Cls", "Rec")
    }
    settings = {"Global.log_level": "critical", "Det.limit_type": "max", "Det.limit_side_len": 2000}
    settings |= {
        "Det.thresh": 0.15,
        "Det.box_thresh": 0.3,
    }  # By default a lone "%" or "5" is missed.
    return RapidOCR(params=paths | settings)


def _doubtful(line: _Line) -> bool:
    unsure = any(score < _SURE and re.search(r"\d", word) for word, score in line.words)
    return unsure or bool(_LETTER_FOR_DIGIT.search(line.text))


def _word(line: _Line, slope: float) -> Word:
    """The line's place on the page, once the page is straightened."""
    cos, sin = math.cos(slope), math.sin(slope)
    xs = [x * cos + y * sin for x, y in line.corners]
    middle = sum(y * cos - x * sin for x, y in line.corners) / 4
    size = 0.8 * _height(line)
    text = line.text + DOUBT if _doubtful(line) else line.text
    # The engine pads its boxes.
    return Word(text, min(xs) + size / 5, max(xs) - size / 5, middle + size / 3, size)


def _confidence(lines: list[_Line]) -> float:
    letters = sum(len(line.text) for line in lines)
    return sum(line.confidence * len(line.text) for line in lines) / (letters or 1)


def _width(line: _Line) -> float:
    return math.dist(line.corners[0], line.corners[1])


def _height(line: _Line) -> float:
    return math.dist(line.corners[1], line.corners[2]) or 1


def _slope(line: _Line) -> float:
    (x0, y0), (x1, y1) = line.corners[:2]
    return math.atan2(y1 - y0, x1 - x0)
