import io
from datetime import date, datetime

import docx
import openpyxl
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment

from mdt.case.values import Problem
from mdt.chart.readers import read_document, read_record
from tests.chart.readers.files import latest, picture, rezipped, saved, zipped

LABS = [["Test", "Result", "Unit"], ["Potassium", "4,2", "mmol/L"], ["Creatinine", "", "µmol/L"]]
LABS_READ = "Test | Result | Unit\nPotassium | 4,2 | mmol/L\nCreatinine |  | µmol/L"


def read(file):
    return read_record("file", saved(file.save))


def run(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def test_word_tables_headers_and_footers_are_read_in_order():
    document = docx.Document()
    document.add_paragraph("Before")
    document.sections[0].header.paragraphs[0].text = "Allergy: penicillin"
    document.sections[0].footer.paragraphs[0].text = "Ward 4"
    for row, values in zip(document.add_table(3, 3).rows, LABS, strict=True):
        for cell, value in zip(row.cells, values, strict=True):
            cell.text = value
    document.add_paragraph("After")
    assert read(document) == f"Allergy: penicillin\n\nBefore\n{LABS_READ}\n\nAfter\n\nWard 4"
    assert latest("a.docx", saved(document.save), "potassium") == [4.2]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"<w:del>{run('50')}</w:del><w:ins>{run('5')}</w:ins>{run(' mg')}", "5 mg"),
        (f"<w:sdt><w:sdtContent>{run('Latex')}</w:sdtContent></w:sdt>", "Latex"),
        (
            "<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr>"
            f"<w:sdtContent>{run('No allergies')}</w:sdtContent></w:sdt>",
            "[not filled in]",
        ),
        (run("10") + run("1", '<w:vertAlign w:val="superscript"/>') * 2, "10^11"),
        (run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "µg"),
        ('<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>' + run("g"), "µg"),
        (run("1", "<w:strike/>") + run("0", "<w:strike/>") + run("5"), "[struck out: 10] 5"),
        (run("Warfarin", '<w:strike w:val="0"/>'), "Warfarin"),
        (run("Warfarin [5 mg]", '<w:rStyle w:val="Older"/>'), "[struck out: Warfarin (5 mg)]"),
        ('<w:pPr><w:pStyle w:val="Older"/></w:pPr>' + run("Warfarin"), "[struck out: Warfarin]"),
    ],
)
def test_word_reads_as_it_looks_on_the_page(content, expected):
    document = docx.Document()
    old = document.styles.add_style("Old", WD_STYLE_TYPE.CHARACTER)
    old.font.strike = True
    document.styles.add_style("Older", WD_STYLE_TYPE.CHARACTER).base_style = old
    document.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w')}>{content}</w:p>"))
    assert read(document) == expected


def test_html_that_a_record_system_merged_into_word_is_read():
    document = docx.Document()
    part = Part(PackURI("/word/chunk.html"), "text/html", b"<p>Allergic to latex</p>")
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/aFChunk"
    link = document.part.relate_to(part, kind)
    document.element.body.insert(0, parse_xml(f'<w:altChunk {nsdecls("w", "r")} r:id="{link}"/>'))
    assert read(document) == "Allergic to latex"


def test_lists_that_stand_side_by_side_are_read_one_after_the_other():
    document = docx.Document()
    left, right = document.add_table(1, 2).rows[0].cells
    left.text, right.text = "Current medicines\nRamipril\nDigoxin", "Allergies\nPenicillin"
    assert read(document) == "Current medicines:\nRamipril\nDigoxin\n\nAllergies:\nPenicillin"


def test_a_picture_in_word_is_named_as_not_read(no_ocr):
    document = docx.Document()
    document.add_picture(io.BytesIO(picture()))
    with pytest.raises(Problem, match="only pictures"):
        read(document)
    document.add_paragraph("See above.")
    found = read_document("a.docx", saved(document.save))
    assert found.text == "[A picture was not read.]\nSee above."
    assert found.gaps == ("A picture was not read.",)


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def test_a_workbook_shows_what_excel_shows():
    book = workbook(*LABS)
    sheet = book.create_sheet("Observations")
    sheet.append([date(2024, 2, 1), 0.94, 2.5, 0, 5])
    for cell, shown in {"B1": "0%", "C1": '0.0" mg"', "E1": '"<"0'}.items():
        sheet[cell].number_format = shown
    assert read(book) == f"Sheet:\n{LABS_READ}\n\nObservations:\n2024-02-01 | 94% | 2.5 mg | 0 | <5"


def test_formatting_inside_a_cell_notes_and_merged_cells_are_read():
    dose = CellRichText(TextBlock(InlineFont(strike=True), "10"), "5 mg")
    count = CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "9"))
    book = workbook(["Morphine", dose, "Held"], ["Count", count])
    book.active.merge_cells("C1:C2")
    book.active["A1"].comment = Comment("Caused a rash", "")
    assert read(book) == (
        "Morphine [note: Caused a rash] | [struck out: 10] 5 mg | Held\nCount | 10^9 | Held"
    )


def test_what_excel_does_not_show_is_left_out_and_named():
    book = workbook(["Drug", "Old dose", "Dose"], ["Digoxin", "250", "=B2/2"])
    book.active.column_dimensions["B"].hidden = True
    found = read_document("a.xlsx", saved(book.save))
    assert found.text.startswith("Drug | Dose\nDigoxin | [a formula, not read]\n")
    assert [gap.split()[0] for gap in found.gaps] == ["Hidden", "Formulas"]


def test_the_latest_result_in_a_sheet_is_the_latest_by_its_date():
    first, second = (datetime.fromisoformat(f"2026-11-02T{hour}:00") for hour in ("08", "20"))
    book = workbook(["Date", "K"], [second, 7.1], [first, 4.2])
    assert latest("a.xlsx", saved(book.save), "potassium") == [7.1]


def test_a_merged_range_as_large_as_the_sheet_is_read():
    merged = '</sheetData><mergeCells><mergeCell ref="A1:XFD1048576"/></mergeCells>'
    data = rezipped(saved(workbook(["K"]).save), "xl/worksheets/sheet1.xml", "</sheetData>", merged)
    assert read_record("a.xlsx", data) == "K"


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: saved(docx.Document().save), "empty"),
        (lambda: saved(docx.Document().save)[:9000], "damaged"),
        (lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "password"),
        (lambda: zipped({"a.txt": "K"}), "cannot be read"),
        (lambda: zipped({"word/document.xml": b" " * 2**25}), "30 MB once unpacked"),
        (lambda: zipped({"xl/styles.xml": b"<xf/>" * 1_000_001}), "1,000,000 elements"),
    ],
)
def test_an_office_file_that_cannot_be_read_says_why(make, reason):
    with pytest.raises(Problem, match=reason):
        read_record("a.docx", make())
