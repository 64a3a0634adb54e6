"""White text is hidden on a white page, and is a heading on a coloured one."""

import docx
import openpyxl
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import RGBColor
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Color, Font, PatternFill

from mdt.chart.readers import read_document
from tests.chart.readers.files import pdf, saved, text_at


def word(shading=None, table_style="Table Grid"):
    document = docx.Document()
    document.add_paragraph("Latex")
    cell = document.add_table(1, 1, table_style).cell(0, 0)
    cell.paragraphs[0].add_run("Secret").font.color.rgb = RGBColor(255, 255, 255)
    if shading:
        fill = f'<w:shd {nsdecls("w")} w:val="clear" w:fill="{shading}"/>'
        cell._tc.get_or_add_tcPr().append(parse_xml(fill))
    return saved(document.save)


def excel(value="Secret", colour="FFFFFFFF", fill=None):
    book = openpyxl.Workbook()
    book.active.append(["Latex", value])
    book.active["B1"].font = Font(color=colour)
    if fill:
        book.active["B1"].fill = PatternFill("solid", fill)
    return saved(book.save)


def rtf(body):
    colours = r"{\colortbl;\red255\green255\blue255;\red0\green0\blue128;}"
    return rf"{{\rtf1{colours}Latex {body}}}".encode()


def html(body):
    return f"<p>Latex</p>{body}".encode()


IN_WHITE = CellRichText(TextBlock(InlineFont(color="FFFFFFFF"), "Secret"))
UNSEEN = {
    "Word": word,
    "Word, shaded white": lambda: word("FFFFFF"),
    "Excel": excel,
    "Excel, by its theme": lambda: excel(colour=Color(theme=0)),
    "Excel, filled white": lambda: excel(fill="FFFFFFFF"),
    "Excel, inside a cell": lambda: excel(IN_WHITE, colour="FF000000"),
    "RTF": lambda: rtf(r"\cf1 Secret"),
    "HTML": lambda: html("<font color=White>Secret</font>"),
    "HTML, inherited": lambda: html("<div style='color: rgb(255, 255, 255)'><b>Secret"),
    "HTML, by a sheet": lambda: html("<style>.a b{color:#FFF}</style><p class=a><i><b>Secret"),
    "HTML, not displayed": lambda: html(
        "<style>p>.a.b{display:none}</style><p><i class='b a'>Secret"
    ),
}
SEEN = {
    "Word, in a shaded cell": lambda: word("1F3864"),
    "Word, in a table with a shaded style": lambda: word(table_style="Dark List"),
    "Excel, in a filled cell": lambda: excel(fill="FF1F3864"),
    "Excel, inside a filled cell": lambda: excel(IN_WHITE, fill="FF1F3864"),
    "Excel, grey": lambda: excel(colour=Color(theme=0, tint=-0.5)),
    "RTF, highlighted": lambda: rtf(r"\cf1\highlight2 Secret"),
    "RTF, in a shaded cell": lambda: rtf(r"\trowd\clcbpat2\cellx9\intbl\cf1 Secret\cell\row"),
    "RTF, black again": lambda: rtf(r"\cf1\cf0 Secret"),
    "HTML, in a coloured row": lambda: html("<table><tr bgcolor=navy><td style=color:white>Secret"),
    "HTML, on what a rule that is not applied colours": lambda: html(
        "<style>b:first-child{background:navy} b{color:white}</style><b>Secret"
    ),
    "HTML, with a linked sheet": lambda: html("<link href=a.css><b style=color:white>Secret"),
    "HTML, not a child": lambda: html("<style>p>b{display:none}</style><p><i><b>Secret"),
    "HTML, shown by a closer rule": lambda: html(
        "<style>p b.a{display:inline} .a{display:none}</style><p><b class=a>Secret"
    ),
}


@pytest.mark.parametrize("case", UNSEEN)
def test_text_that_cannot_be_seen_is_left_out_and_named(case):
    found = read_document("a", UNSEEN[case]())
    assert "Latex" in found.text and "Secret" not in found.text
    assert "not read" in found.text and len(found.gaps) == 1


@pytest.mark.parametrize("case", SEEN)
def test_text_that_may_be_seen_is_read(case):
    found = read_document("a", SEEN[case]())
    assert "Secret" in found.text and not found.gaps


def test_a_rule_strikes_out_what_is_inside_a_stopped_row():
    page = "<style>.old td{text-decoration:line-through}</style><table><tr class=old><td>Warfarin"
    assert read_document("a", f"{page}<tr><td>Digoxin".encode()).text == (
        "[struck out: Warfarin]\nDigoxin"
    )


def test_a_strike_that_cannot_be_placed_is_named():
    page = html("<style>[data-old]{text-decoration:line-through}</style>")
    drug = text_at(50, 700, "Warfarin 5 mg")
    assert "may strike text out" in read_document("a", page).gaps[0]
    assert "across text on page 1" in read_document("a", pdf(drug + "45 690 m 130 720 l S")).gaps[0]
    assert not read_document("a", pdf(drug + "45 590 m 230 720 l S")).gaps
