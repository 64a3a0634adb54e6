import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pypdf import PdfWriter

from mdt.case.values import Problem
from mdt.chart.readers import read_document, read_record
from tests.chart.readers.files import latest, pdf, picture, rows_at, saved, stream, text_at

LABS = [["Test", "Result", "Unit"], ["Sodium", "", "mmol/L"], ["Potassium", "6.8", "mmol/L"]]
LABS_READ = "Test | Result | Unit\nSodium |  | mmol/L\nPotassium | 6.8 | mmol/L"
MORPHINE = text_at(50, 700, "Morphine 105 mg")
IMAGE = {
    "resources": "/XObject<</X 3 0 R>>",
    "objects": [
        stream("az", "/Subtype/Image/Width 2/Height 1/BitsPerComponent 8/ColorSpace/DeviceGray")
    ],
}


def read(*pages, **options):
    return read_record("a.pdf", pdf(*pages, **options))


def rewritten(data, change):
    change(writer := PdfWriter(clone_from=io.BytesIO(data)))
    return saved(writer.write)


@pytest.mark.parametrize(
    ("drawn", "annotation"),
    [
        ("103.5 704 m 117 704 l S", ""),
        ("103.5 703.5 13.5 0.7 re f", ""),
        (
            "",
            "<</Subtype/StrikeOut/Rect[103 697 117 711]"
            "/QuadPoints[103 711 117 711 103 697 117 697]>>",
        ),
    ],
)
def test_a_dose_changed_from_10_to_5_is_not_105(drawn, annotation):
    text = read(MORPHINE + drawn, page=f"/Annots[{annotation}]")
    assert text == "Morphine [struck out: 10] 5 mg"


def test_an_underline_strikes_nothing_out():
    assert read(MORPHINE + "50 698.5 m 150 698.5 l S") == "Morphine 105 mg"


def test_raised_lowered_and_symbol_letters_read_as_they_look():
    content = (
        "BT /F1 12 Tf 50 700 Td (10) Tj /F1 7 Tf 4 Ts (9) Tj /F1 12 Tf 0 Ts (/L, CO) Tj "
        "/F1 7 Tf -2 Ts (2) Tj /F1 12 Tf 0 Ts (, 50 ) Tj /Symbol 12 Tf (m) Tj /F1 12 Tf (g) Tj ET"
    )
    assert read(content).replace("μ", "µ") == "10^9/L, CO2, 50 µg"


@pytest.mark.parametrize(
    "hidden",
    [
        "1 g " + text_at(50, 600, "No allergies"),
        "3 Tr " + text_at(50, 600, "No allergies"),
        text_at(50, 600, "No allergies") + "40 590 200 25 re f",
        text_at(50, 600, "No allergies") + "1 g 40 500 300 150 re f",
        text_at(700, 600, "No allergies"),
    ],
    ids=["white", "invisible", "blacked out", "covered", "off the page"],
)
def test_text_that_cannot_be_seen_is_left_out_and_named(hidden):
    document = read_document("a.pdf", pdf(text_at(50, 700, "Allergic to latex") + hidden))
    assert document.text == "Allergic to latex\n[Hidden text on page 1 was not read.]"
    assert document.gaps == ("Hidden text on page 1 was not read.",)


def test_a_correction_typed_over_a_white_box_replaces_what_is_under_it():
    content = text_at(50, 700, "10 mg") + "1 g 48 695 60 18 re f 0 g " + text_at(50, 700, "5 mg")
    assert read(content).startswith("5 mg\n")


def test_white_text_on_a_dark_band_and_text_drawn_twice_are_read_once():
    band = "40 690 200 25 re f 1 g " + text_at(50, 700, "Allergies")
    assert read(band + text_at(50.3, 700, "Allergies")) == "Allergies"


@pytest.mark.parametrize(
    ("turn", "matrix"), [(0, "1 0 0 1 0 0"), (90, "0 1 -1 0 800 0"), (180, "-1 0 0 -1 600 800")]
)
def test_a_table_keeps_its_empty_cells_whichever_way_up_the_page_is(turn, matrix):
    assert read(f"{matrix} cm " + rows_at(LABS, top=500), page=f"/Rotate {turn}") == LABS_READ


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from(["", "4.1", "310"]), min_size=3, max_size=3), max_size=6))
def test_every_value_of_an_unruled_table_stays_under_its_heading(values):
    rows = [["Test", "Mon", "Tue", "Wed"], ["First", "1", "2", "3"]]
    rows += [[f"Row{n}", *row] for n, row in enumerate(values) if any(row)]
    assert read(rows_at(rows)).splitlines() == [" | ".join(row).rstrip("| ") for row in rows]


def test_numbers_set_to_the_right_stay_under_their_heading():
    content = rows_at([["Test", "Result", "Unit"]]) + rows_at(LABS[1:], (50, 280, 320), 684)
    assert read(content) == LABS_READ
    assert latest("a.pdf", pdf(content), "potassium") == [6.8]


def test_ruled_cells_hold_their_wrapped_and_merged_text():
    rules = [f"45 {y} m 400 {y} l S " for y in (715, 695, 645)] + ["45 663 m 195 663 l S "]
    rules += [f"{x} 645 m {x} 715 l S " for x in (45, 195, 400)]
    rows = [["Drug", "Status"], ["Insulin", "Stopped"], ["Glargine"], ["Aspirin"]]
    assert read("".join(rules) + rows_at(rows)) == (
        "Drug | Status\nInsulin Glargine | Stopped\nAspirin | Stopped"
    )


def test_two_columns_of_prose_are_read_one_after_the_other():
    left = [
        "She was seen in the clinic",
        "and is now taking her warfarin",
        "without any trouble at all.",
    ]
    right = [
        "Her brother is known to be",
        "allergic to all the penicillins",
        "and to some other drugs.",
    ]
    text = read(rows_at(zip(left, right, strict=True), (50, 320)))
    assert text == "\n".join([*left, "", *right])


def test_a_form_shows_each_answer_beside_its_label():
    fields = [
        "/FT/Ch/T(Dropdown1)/V(b)/Opt[[(a)(No)][(b)(Apixaban)]]/Rect[200 695 300 712]",
        "/FT/Tx/T(Weight)/V(61 kg)/Rect[50 600 300 615]",
        "/FT/Tx/T(Old)/V(Warfarin)/F 2/Rect[50 500 300 515]",
    ]
    annotations = "".join(f"<</Subtype/Widget{field}>>" for field in fields)
    annotations += "<</Subtype/Text/Contents(Now on 2.5 mg)/Rect[0 0 9 9]>>"
    assert read(text_at(50, 700, "Anticoagulant: ______"), page=f"/Annots[{annotations}]") == (
        "Anticoagulant: Apixaban\n\nWeight: 61 kg\nNow on 2.5 mg\n"
        "[Hidden text on page 1 was not read.]"
    )


def test_pictures_and_scans_are_marked_where_they_are_and_named_once(no_ocr):
    pasted = MORPHINE + "q 200 0 0 50 50 600 cm /X Do Q " + text_at(50, 500, "After")
    document = read_document("a.pdf", pdf(pasted, pasted, "600 0 0 800 0 0 cm /X Do", **IMAGE))
    assert "mg\n\n[A picture on page 2 was not read.]\n\nAfter" in document.text
    assert document.gaps == (
        "A picture on pages 1 to 2 was not read.",
        "The scan on page 3 was not read.",
    )


def test_the_text_that_a_scanner_added_is_read_with_a_warning():
    document = read_document("a.pdf", pdf("q 600 0 0 800 0 0 cm /X Do Q 3 Tr " + MORPHINE, **IMAGE))
    assert document.text.startswith("Morphine 105 mg\n")
    assert ["OCR" in gap for gap in document.gaps] == [True]


def test_an_attached_file_is_read():
    data = rewritten(pdf(MORPHINE), lambda w: w.add_attachment("k.csv", b"Test,Result\nK,7.1"))
    assert latest("a.pdf", data, "potassium") == [7.1]


def locked(password):
    options = {"user_password": password, "owner_password": "owner", "algorithm": "AES-256"}
    return rewritten(pdf(MORPHINE), lambda writer: writer.encrypt(**options))


def test_a_pdf_that_only_forbids_editing_is_read():
    assert read_record("a.pdf", locked("")) == "Morphine 105 mg"


def nested_drawings():
    entries = "/Subtype/Form/BBox[0 0 9 9]/Resources<</XObject<</X {} 0 R>>>>"
    objects = [stream("/X Do " * 10, entries.format(4 + n)) for n in range(12)]
    return pdf("/X Do", resources="/XObject<</X 3 0 R>>", objects=objects)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: picture("PDF"), r"scan with no text.*mdt-assistant\[ocr\]"),
        (lambda: locked("secret"), "password"),
        (lambda: pdf(MORPHINE)[:150], "damaged"),
        (lambda: b"<html>Sign in</html>", "damaged"),
        (lambda: pdf("", catalog="/NeedsRendering true"), "XFA form"),
        (lambda: pdf(*[""] * 301), "300 pages"),
        (lambda: pdf(*[""] * 4000), "too large once unpacked"),
        (lambda: pdf(" " * 6 * 2**20), "5 MB on one page"),
        (nested_drawings, "on one page"),
    ],
)
def test_a_pdf_that_cannot_be_read_says_why(make, reason, no_ocr, caplog):
    with pytest.raises(Problem, match=reason):
        read_record("a.pdf", make())
    assert not [record for record in caplog.records if record.name.startswith("pypdf")]
