import base64
import csv
import io
import json
import zipfile
from datetime import date
from pathlib import Path

import docx
import openpyxl
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pypdf import PdfWriter
from pypdf.annotations import FreeText
from pypdf.generic import DictionaryObject, NameObject, TextStringObject

from mdt.case.values import Problem
from mdt.chart.readers import MAX_BYTES, essentials, image_url, read_record

SAMPLES = Path(__file__).parents[4] / "shared/data/records"
samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample records are absent")
quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)

NOTE = "Müller’s note\nCreatinine 88 µmol/L, 38,5 °C"
LABS = [["Test", "Result", "Unit"], ["Potassium", "4,2", "mmol/L"], ["Creatinine", "", "µmol/L"]]
LABS_READ = "Test | Result | Unit\nPotassium | 4,2 | mmol/L\nCreatinine |  | µmol/L"


def saved(save, **options):
    save(file := io.BytesIO(), **options)
    return file.getvalue()


def notepad(text, encoding):
    mark = "\ufeff" if encoding.startswith("utf-16") else ""
    return (mark + text.replace("\n", "\r\n")).encode(encoding)


def word(*paragraphs):
    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    return document


def picture(kind="PNG", **options):
    return saved(Image.new("RGB", (40, 20), "red").save, format=kind, **options)


def text_page(text):
    stream = b"BT /F1 12 Tf 20 100 Td (%s) Tj ET" % text.encode("cp1252")
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 200]/Contents 4 0 R/Resources<</Font<</F1"
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>>>",
        b"<</Length %d>>stream\n%s\nendstream" % (len(stream), stream),
    ]
    body, table = b"%PDF-1.4\n", b"xref\n0 5\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    return body + table + b"trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF" % len(body)


def pdf(*pages, **encryption):
    writer = PdfWriter()
    for page in pages:
        writer.append(io.BytesIO(page))
    if encryption:
        writer.encrypt(algorithm="AES-256", **encryption)
    return writer


def blank_pages(count):
    writer = PdfWriter()
    for _ in range(count):
        writer.add_blank_page(10, 10)
    return saved(writer.write)


def zipped(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("text", [NOTE, "5 µg", "38°"])
def test_text_reads_the_same_however_notepad_saves_it(text, encoding):
    assert read_record("NOTE.TXT", notepad(text, encoding)) == text


@quick
@given(st.lists(st.text("abcK019,.µ°±é²–%", min_size=1), min_size=1))
def test_clinical_symbols_survive_every_encoding(words):
    text = " ".join(words)
    assert {read_record("a.md", notepad(text, e)) for e in ("utf-8", "utf-16-le", "cp1252")} == {
        text
    }


@pytest.mark.parametrize(
    ("separator", "encoding"), [(",", "utf-8-sig"), (";", "cp1252"), ("\t", "utf-16")]
)
@pytest.mark.parametrize("title", ["", "Bloods, ward 4\r\n\r\n"])
def test_a_lab_table_reads_the_same_however_excel_saves_it(separator, encoding, title):
    csv.writer(file := io.StringIO(), delimiter=separator).writerows([*LABS, ["", "", ""]])
    text = read_record("labs.csv", (title + file.getvalue()).encode(encoding))
    assert text.endswith(LABS_READ)
    assert ("ward 4" in text) == bool(title)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("Potassium 4,2\nSodium 131", "Potassium 4,2\nSodium 131"),
        ("K\0\0,4.2", "K | 4.2"),
        ("sep=;\nK;4,2", "K | 4,2"),
        ("K,Na\n4,131\n5,140", "K | Na\n4 | 131\n5 | 140"),
        ("Test,Result\nK,4.2", "Test | Result\nK | 4.2"),
        ("Test;Result\nBilirubin, total;1,2", "Test | Result\nBilirubin, total | 1,2"),
        ("Test,Note\nK,high; repeat", "Test | Note\nK | high; repeat"),
    ],
)
def test_a_decimal_comma_is_not_taken_for_a_separator(table, expected):
    assert read_record("labs.csv", table.encode()) == expected


def test_one_cell_may_hold_a_long_note():
    assert read_record("a.csv", b"Note\n" + b"Well. " * 50_000).count("Well.") == 50_000


def test_a_workbook_shows_what_excel_shows():
    workbook = openpyxl.Workbook()
    for row in LABS:
        workbook.active.append(row)
    sheet = workbook.create_sheet("Observations")
    sheet.append([date(2024, 2, 1), 0.94, 2.5, 0])
    sheet["B1"].number_format, sheet["C1"].number_format = "0%", '0.0" mg"'
    text = read_record("labs.xlsx", saved(workbook.save))
    assert LABS_READ in text
    assert text.endswith("Observations:\n2024-02-01 | 94% | 2.5 mg | 0")


def test_notes_keep_their_dates_and_lose_their_ids():
    notes = [{"id": "x1", "date": "2020-04-16", "note_type": "CT", "text": NOTE}, {"text": "Well."}]
    expected = f"date: 2020-04-16\nnote type: CT\n{NOTE}\n\nWell."
    assert read_record("n.jsonl", "\n\n".join(map(json.dumps, notes)).encode()) == expected
    assert read_record("n.json.txt", json.dumps(notes, indent=2).encode("utf-16")) == expected


def test_word_tables_headers_and_footers_are_read_in_order():
    document = word("Before")
    document.sections[0].header.paragraphs[0].text = "Allergy: penicillin"
    document.sections[0].footer.paragraphs[0].text = "Ward 4"
    for row, values in zip(document.add_table(3, 3).rows, LABS, strict=True):
        for cell, value in zip(row.cells, values, strict=True):
            cell.text = value
    document.add_paragraph("After")
    text = read_record("letter.docx", saved(document.save))
    assert text == f"Allergy: penicillin\n\nBefore\n{LABS_READ}\n\nAfter\n\nWard 4"


def run(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"<w:del>{run('50')}</w:del><w:ins>{run('5')}</w:ins>{run(' mg')}", "5 mg"),
        (f"<w:sdt><w:sdtContent>{run('Latex')}</w:sdtContent></w:sdt>", "Latex"),
        (run("10") + run("9", '<w:vertAlign w:val="superscript"/>'), "10^9"),
        (run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "µg"),
        ('<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>' + run("g"), "µg"),
        (run("Warfarin", "<w:strike/>"), "[struck out: Warfarin]"),
        (run("Warfarin", '<w:strike w:val="0"/>'), "Warfarin"),
    ],
)
def test_word_reads_as_it_looks_on_the_page(content, expected):
    document = word()
    document.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w')}>{content}</w:p>"))
    assert read_record("letter.docx", saved(document.save)) == expected


def test_a_picture_in_word_is_named_as_not_read(no_ocr):
    document = word()
    document.add_picture(io.BytesIO(picture()))
    with pytest.raises(Problem, match="only pictures"):
        read_record("scan.docx", saved(document.save))
    document.add_paragraph("See above.")
    assert read_record("a.docx", saved(document.save)) == "[A picture was not read.]\nSee above."


def test_scanned_pages_among_text_are_named(no_ocr):
    writer = pdf(text_page("5 µg"), picture("PDF"), picture("PDF"))
    writer.pages[2].mediabox = writer.pages[0].mediabox
    writer.pages[2].merge_page(writer.pages[0])
    text = read_record("letter.pdf", saved(writer.write))
    assert text.startswith("5 µg\n\n[The scan on page 2 was not read")
    assert "[A picture on page 3 was not read" in text


def test_what_was_typed_into_a_pdf_form_is_read():
    writer = pdf(text_page("Referral"))
    field = {"/Subtype": NameObject("/Widget"), "/T": "Allergies", "/V": "Latex"}
    entries = {
        NameObject(k): TextStringObject(v) if type(v) is str else v for k, v in field.items()
    }
    writer.add_annotation(0, DictionaryObject(entries))
    writer.add_annotation(0, FreeText(text="Now on apixaban", rect=(0, 0, 90, 20)))
    assert (
        read_record("a.pdf", saved(writer.write)) == "Referral\n\nAllergies: Latex\nNow on apixaban"
    )


def test_a_pdf_that_only_forbids_editing_is_read():
    restricted = pdf(text_page("K 4.2"), user_password="", owner_password="owner")
    assert read_record("a.pdf", saved(restricted.write)) == "K 4.2"


@pytest.mark.parametrize(
    ("name", "make", "reason"),
    [
        ("a.txt", lambda: " \r\n".encode("utf-16"), "empty"),
        ("a.txt", lambda: b"", "empty"),
        ("a.txt", lambda: b"\xef\xbb\xbf", "empty"),
        ("a.docx", lambda: saved(word("").save), "empty"),
        ("a.pdf", lambda: picture("PDF"), "scan with no text"),
        ("a.pdf", lambda: saved(pdf(text_page("K"), user_password="x").write), "password"),
        ("a.docx", lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "password"),
        ("a.pdf", lambda: text_page("K")[:150], "damaged"),
        ("a.pdf", lambda: b"<html>Sign in</html>", "damaged"),
        ("a.docx", lambda: saved(word("K").save)[:9000], "damaged"),
        ("a.jsonl", lambda: b'{"text": "a"}\n{"text": ', "line 2"),
        ("a.json", lambda: b"[" * 100_000, "nested too deeply"),
        ("a.csv", lambda: b"Test,Result\nPotassium,4,2", "Row 2"),
        ("a.csv", lambda: b",\n" * 600_000, "1,000,000 cells"),
        ("a.dcm", lambda: b"DICM", "cannot be read"),
        ("a.txt", picture, "It is a picture"),
        ("a.zip", lambda: zipped("a.txt", "K"), "cannot be read"),
        ("a.txt", lambda: b"a" * (MAX_BYTES + 1), "10 MB"),
        ("a.txt", lambda: b"a" * 1_000_001, "1,000,000 characters"),
        ("a.docx", lambda: zipped("word/document.xml", b" " * 2**25), "30 MB once unpacked"),
        ("a.pdf", lambda: saved(pdf(*[text_page("K")] * 301).write), "300 pages"),
        ("a.pdf", lambda: text_page(" " * 6 * 2**20), "5 MB on one page"),
        ("a.pdf", lambda: blank_pages(4000), "too large once unpacked"),
        ("a.xlsx", lambda: zipped("xl/styles.xml", b"<xf/>" * 1_000_001), "1,000,000 elements"),
        ("a.csv", lambda: b"1\r" * 1_000_001, "1,000,000 cells"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(name, make, reason, caplog):
    with pytest.raises(Problem, match=reason) as refusal:
        read_record(name, make())
    assert name not in str(refusal.value)
    assert not [record for record in caplog.records if record.name.startswith("pypdf")]


@quick
@given(st.sampled_from(["a.txt", "a.csv", "a.json", "a.pdf"]), st.binary(), st.integers(0, 600))
def test_any_bytes_give_storable_text_or_a_problem(name, noise, at):
    whole = text_page("K 4.2") if name == "a.pdf" else b'{"text": "K \\ud83d 4.2"}'
    try:
        assert read_record(name, whole[:at] + noise + whole[at:]).encode()
    except Problem as refusal:
        assert str(refusal).endswith(".")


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


def test_only_whole_still_images_become_urls():
    assert image_url("a.gif", picture("GIF")).startswith("data:image/png;base64,")
    assert image_url("a.png", b"K 4.2") is None
    with pytest.raises(Problem, match="damaged"):
        image_url("a.png", picture()[:50])
    with pytest.raises(Problem, match="moving"):
        image_url(
            "a.gif", picture("GIF", save_all=True, append_images=[Image.new("RGB", (40, 20))])
        )


@samples
@pytest.mark.parametrize(
    ("path", "fact"),
    [
        ("fhir/hl7_lab_report_bundle.json", "- Haemoglobin: 176 g/L"),
        ("fhir/synthea_alberto_atencio.json", "Current medicines:\n- Clonazepam"),
        ("fhir/synthea_alfreda_wyman.json", "Prediabetes"),
        ("fhir/synthea_kermit_trantow.json", "Allergy to peanuts"),
        ("notes/tumour_board_patient.jsonl", "98.9°F"),
        ("notes/visit_notes.jsonl", "Ibuprofen, digoxin."),
        ("pdf/hl7_blood_count_report.pdf", "Platelet Count | x10*9/L | 444"),
    ],
)
def test_the_samples_give_the_same_facts_from_notepad_and_word(path, fact):
    text = read_record(path, (SAMPLES / path).read_bytes())
    assert fact in text
    assert read_record("a.docx", saved(word(*text.splitlines()).save)) == text
    if not path.endswith(".pdf"):
        assert read_record(path, notepad((SAMPLES / path).read_text("utf-8"), "utf-16-le")) == text


@samples
def test_the_tumour_board_essentials_are_short():
    notes = (SAMPLES / "notes/tumour_board_patient.jsonl").read_bytes()
    kept = "\n".join(essentials(read_record("notes.jsonl", notes)))
    assert all(fact in kept for fact in ("No known allergies", "Levothyroxine", "Keytruda"))
    assert len(kept) < 2500
