"""Makes the files that the readers' tests attach."""

import io
import json
import zipfile
import zlib
from datetime import UTC, datetime

from PIL import Image, ImageDraw, ImageFont

from mdt.chart.model import Chart, Source
from mdt.chart.readers import read_document


def saved(save, **options):
    save(file := io.BytesIO(), **options)
    return file.getvalue()


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def rezipped(data, part, old, new):
    """An Office file with one of its parts edited."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old.encode() in parts[part]
    return zipped(parts | {part: parts[part].replace(old.encode(), new.encode())})


def picture(kind="PNG", **options):
    return saved(Image.new("RGB", (40, 20), "red").save, format=kind, **options)


def printed(*rows):
    """A picture of a table in print."""
    page = Image.new("RGB", (800, 60 + 44 * len(rows)), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(26)
    for y, row in enumerate(rows):
        for x, cell in enumerate(row):
            pen.text((30 + 260 * x, 30 + 44 * y), cell, "black", font)
    return page


def text_at(x, y, text, size=12, font="F1"):
    return f"BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET\n"


def rows_at(rows, xs=(50, 200, 320, 440), top=700):
    return "".join(
        text_at(x, top - 16 * number, cell)
        for number, row in enumerate(rows)
        for x, cell in zip(xs, row, strict=False)
        if cell
    )


def stream(content, entries=""):
    packed = zlib.compress(content.encode("cp1252"))
    head = f"<<{entries}/Filter/FlateDecode/Length {len(packed)}>>stream\n"
    return head.encode() + packed + b"\nendstream"


def pdf(*pages, page="", resources="", objects=(), catalog=""):
    """A PDF with these content streams. `objects` are numbered from 3, and `page` adds entries."""
    fonts = "/F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"
    fonts += "/Symbol<</Type/Font/Subtype/Type1/BaseFont/Symbol>>"
    first = 3 + len(objects)
    kids = " ".join(f"{first + 2 * n} 0 R" for n in range(len(pages)))
    parts = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        *objects,
    ]
    for content in pages:
        parts.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents {len(parts) + 2} 0 R"
            f"/Resources<</Font<<{fonts}>>{resources}>>{page}>>"
        )
        parts.append(stream(content))
    body = bytearray(b"%PDF-1.4\n")
    table = b"xref\n0 %d\n0000000000 65535 f \n" % (len(parts) + 1)
    for number, part in enumerate(parts, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, part.encode() if type(part) is str else part)
    trailer = b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF"
    return bytes(body) + table + trailer % (len(parts) + 1, len(body))


def resource(kind, name=None, /, **fields):
    return {"resourceType": kind, **({"code": {"text": name}} if name else {}), **fields}


def bundle(*resources, **fields):
    entries = [{"resource": each} for each in resources]
    return json.dumps(resource("Bundle", entry=entries, **fields)).encode()


def chart_of(name, data):
    """The chart of a case that has this file and nothing else."""
    document, today = read_document(name, data), datetime.now(UTC)
    return Chart([Source("f", name, today, document.text, True, document.entries)], today)


def latest(name, data, measure):
    return [fact.value for fact in chart_of(name, data).latest(measure)]
