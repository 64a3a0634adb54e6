"""Pictures for a model that can see, with nothing kept but their pixels."""

import re
from base64 import b64encode
from io import BytesIO

from mdt.case.values import Problem
from mdt.chart.readers.limits import MAX_PIXELS, check_limit, check_size

_SIGNATURE = re.compile(rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)
# Vision models scale a picture down to about this, and refuse a very large request.
_LONGEST_SIDE = 2048


def image_url(name: str, data: bytes) -> str | None:
    """A data URL, or None if the bytes are no PNG, JPEG, WebP or GIF, whatever the name says."""
    if not _SIGNATURE.match(data):
        return None
    check_size(len(data))
    from PIL import Image, ImageOps

    try:
        with Image.open(BytesIO(data), formats=["PNG", "JPEG", "WEBP", "GIF"]) as image:
            check_limit(image.width * image.height, MAX_PIXELS, "pixels")
            photo = image.format in ("JPEG", "MPO")
            if not photo and getattr(image, "is_animated", False):
                raise Problem("It is a moving image. Attach the frames that matter as stills.")
            image.draft(None, (_LONGEST_SIDE, _LONGEST_SIDE))  # A JPEG can be decoded smaller.
            pixels = ImageOps.exif_transpose(image)
        if pixels.mode.startswith("I"):
            # Converting a 16-bit radiograph directly would clip nearly all of it to white.
            scale = 255 / max(pixels.convert("I").getextrema()[1], 255)  # type: ignore[operator]
            pixels = pixels.convert("I").point(lambda level: level * scale)
        pixels = pixels.convert("RGBA" if pixels.has_transparency_data else "RGB")
        pixels.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise Problem("The image is damaged or too large. Save a smaller copy.") from None
    pixels.info.clear()
    kind, saved = "jpeg" if photo else "png", BytesIO()
    pixels.save(saved, kind, quality=92)
    return f"data:image/{kind};base64,{b64encode(saved.getvalue()).decode()}"
