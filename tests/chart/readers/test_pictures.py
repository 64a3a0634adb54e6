import base64
import io

import pytest
from PIL import Image

from mdt.case.values import Problem
from mdt.chart.readers import image_url, read_document
from tests.chart.readers.files import latest, picture, printed, saved

LABS = [["Test", "Result", "Unit"], ["Sodium", "", "mmol/L"], ["Potassium", "7.1", "mmol/L"]]


@pytest.fixture
def ocr():
    pytest.importorskip("rapidocr")


def decoded(url):
    return base64.b64decode(url.partition(";base64,")[2])


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_an_image_keeps_its_orientation_and_loses_its_metadata(kind):
    exif = Image.Exif()
    exif.update({0x010E: "Jane Doe", 0x0112: 6})
    original = picture(kind, exif=exif, comment="Jane Doe", xmp=b"Jane Doe")
    cleaned = decoded(image_url("rash", original))
    assert b"Jane Doe" in original and b"Jane Doe" not in cleaned
    assert Image.open(io.BytesIO(cleaned)).size == (20, 40)


def test_a_sixteen_bit_radiograph_keeps_its_greys():
    film = Image.new("I;16", (2, 1), 4000)
    film.putpixel((0, 0), 2000)
    shown = Image.open(io.BytesIO(decoded(image_url("x.png", saved(film.save, format="PNG")))))
    assert shown.getpixel((0, 0))[0] == pytest.approx(127, abs=1)


def test_a_large_image_is_scaled_down_whole():
    large = Image.new("L", (300, 6200), 255)
    large.paste(0, (0, 6000, 300, 6200))
    shown = Image.open(io.BytesIO(decoded(image_url("x", saved(large.save, format="PNG")))))
    assert shown.height == 2048
    assert [shown.getpixel((50, y))[0] for y in (0, 1950, 2047)] == [255, 255, 0]


def test_only_whole_still_images_become_urls():
    assert image_url("a.gif", picture("GIF")).startswith("data:image/png;base64,")
    assert image_url("a.png", b"K 4.2") is None
    with pytest.raises(Problem, match="damaged"):
        image_url("a.png", picture()[:50])
    with pytest.raises(Problem, match="64,000,000 pixels"):
        image_url("a.png", saved(Image.new("1", (8001, 8000)).save, format="PNG"))
    frames = [Image.new("RGB", (40, 20))]
    with pytest.raises(Problem, match="moving"):
        image_url("a.gif", picture("GIF", save_all=True, append_images=frames))


def test_without_the_extra_a_picture_is_refused_with_what_to_do(no_ocr):
    with pytest.raises(Problem, match=r"type it in.*mdt-assistant\[ocr\]"):
        read_document("a.png", picture())


@pytest.mark.parametrize(("kind", "angle"), [("JPEG", 4), ("TIFF", 90), ("PNG", 180), ("PDF", 0)])
def test_a_scan_or_a_photo_is_read_whichever_way_it_lies(ocr, kind, angle):
    page = printed(*LABS).rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    found = read_document("a", saved(page.save, format=kind))
    assert "Sodium |  | mmol/L\nPotassium | 7.1 | mmol/L" in found.text
    assert "OCR" in found.text.splitlines()[0] and "Check its numbers" in found.gaps[0]
    assert [entry.value for entry in found.entries] == [7.1]


def test_a_doubtful_value_is_marked_and_named_and_still_reaches_the_rules(ocr):
    data = saved(printed(["Potassium 7.1"], ["Sodium 1l4"], ["Urea 2.S"]).save, format="PNG")
    found = read_document("a", data)
    assert "Urea 2.S (?)" in found.text and "“Urea 2.S”" in found.gaps[1]
    assert latest("a", data, "potassium") == [7.1]


def test_a_picture_with_no_text_says_so(ocr):
    with pytest.raises(Problem, match="found no text"):
        read_document("rash.png", picture())
