"""Opens pictures, for OCR or for a model that can see, with nothing kept but their pixels."""

import re
from base64 import b64encode
from collections.abc import Iterator
from io import BytesIO
from typing import TYPE_CHECKING, Any

from mdt.case.values import Problem
from mdt.chart.readers import limits

if TYPE_CHECKING:
    from PIL.Image import Image

_FOR_MODELS = re.compile(rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)
_FROM_SCANNERS = re.compile(rb"II\*\0|MM\0\*|BM....\0\0\0\0", re.DOTALL)
_FORMATS = ["PNG", "JPEG", "WEBP", "GIF", "TIFF", "BMP"]
# Vision models and OCR scale a picture down to about this.
LONGEST_SIDE = 2048
# Its decoder holds several whole copies of the picture.
_WEBP_PIXELS = limits.Limit(20_000_000, "pixels")
_STRIP_ROWS = 64
_ORIENTATION = 0x0112
"""The EXIF tag that says which way is up."""


def is_picture(data: bytes) -> bool:
    return bool(_FOR_MODELS.match(data) or _FROM_SCANNERS.match(data))


def image_url(name: str, data: bytes) -> str | None:
    """A data URL, or None if the bytes are no PNG, JPEG, WebP or GIF, whatever the name says."""
    if not _FOR_MODELS.match(data):
        return None
    limits.SIZE.check(len(data))
    [picture] = pictures(data)
    kind, saved = "jpeg" if data.startswith(b"\xff") else "png", BytesIO()
    picture.save(saved, kind, quality=92)
    return f"data:image/{kind};base64,{b64encode(saved.getvalue()).decode()}"


def pictures(data: bytes) -> Iterator["Image"]:
    """The picture, or each page of a TIFF: upright, and no larger than LONGEST_SIDE."""
    from PIL import Image, ImageOps

    try:
        with Image.open(BytesIO(data), formats=_FORMATS) as image:
            if image.format in ("PNG", "WEBP", "GIF") and getattr(image, "is_animated", False):
                raise Problem("It is a moving image. Attach the frames that matter as stills.")
            pages = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
            limits.OCR_PICTURES.check(pages)
            for page in range(pages):
                image.seek(page)
                limit = _WEBP_PIXELS if image.format == "WEBP" else limits.PIXELS
                limit.check(image.width * image.height)
                small = _scaled_down(image)
                small.getexif()[_ORIENTATION] = image.getexif().get(_ORIENTATION, 1)
                ImageOps.exif_transpose(small, in_place=True)
                yield small
    except (Problem, MemoryError):
        raise
    except Exception:  # Pillow fails on a damaged file in every way.
        raise Problem("The image is damaged or too large. Save a smaller copy.") from None


def _scaled_down(image: "Image") -> "Image":
    """A small copy in RGB or RGBA, made in strips so that there is never a second large one."""
    from PIL import Image

    image.draft(None, (LONGEST_SIDE // 2, LONGEST_SIDE // 2))  # A JPEG can be decoded smaller.
    image.load()
    mode = "RGBA" if image.has_transparency_data else "RGB"
    factor = max(max(image.size) // LONGEST_SIDE, 1)
    small = Image.new(mode, (-(-image.width // factor), -(-image.height // factor)))
    rows = _STRIP_ROWS * factor

    def strips() -> Iterator["Image.Image"]:
        for top in range(0, image.height, rows):
            yield image.crop((0, top, image.width, min(top + rows, image.height)))

    # Converting a 16-bit radiograph directly would clip nearly all of it to white.
    is_deep = image.mode.startswith("I")
    levels: list[Any] = (
        [strip.convert("I").getextrema()[1] for strip in strips()] if is_deep else []
    )
    scale = 255 / max([255, *levels])
    for number, strip in enumerate(strips()):
        if is_deep:
            strip = strip.convert("I").point(lambda level: level * scale)
        small.paste(strip.convert(mode).reduce(factor), (0, number * _STRIP_ROWS))
    small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return small
