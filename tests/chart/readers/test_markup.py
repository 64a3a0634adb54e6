"""HTML, RTF and mail."""

import socket
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdt.case.values import Problem
from mdt.chart.readers import read_document, read_record
from tests.chart.readers.files import latest, pdf, picture, text_at


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<p>Morphine <s>10</s>5 mg<p>10<sup>9</sup>/L", "Morphine [struck out: 10] 5 mg\n10^9/L"),
        (
            "<style>.old{text-decoration: line-through}</style><li class=old>Warfarin<li>Digoxin",
            "- [struck out: Warfarin]\n- Digoxin",
        ),
        ("<style>@media print{p{display:none}}</style><script>x=1</script><p>Seen", "Seen"),
        ("<p>Latex<i hidden>None</i> allergy", "Latex allergy\n[Hidden text was not read.]"),
        (
            "<table><tr><td>Warfarin<td rowspan=2>Stopped<td>1<tr><td>Aspirin<td>2</table>",
            "Warfarin | Stopped | 1\nAspirin | Stopped | 2",
        ),
        ("<table><tr><td><p>Letter<table><tr><td>K<td><td>4</table></table>", "Letter\nK |  | 4"),
        (
            "<p><input type=checkbox checked>Pregnant <select><option>0<option selected>3</select>",
            "☒ Pregnant 3",
        ),
        ("<p>50 <font face=Symbol>m</font>g</body></html><p>More", "50 µg\nMore"),
        ("<pre>K   4\nNa  131</pre>", "K   4\nNa  131"),
    ],
)
def test_html_reads_as_a_browser_shows_it(html, expected):
    assert read_record("a.html", html.encode()) == expected


def test_html_is_read_in_the_encoding_that_it_declares():
    assert read_record("a", "<html><meta charset=koi8-r>Калий".encode("koi8-r")) == "Калий"


@pytest.mark.parametrize(
    ("rtf", "expected"),
    [
        (
            r"Morphine {\strike 10}5 mg\par 10\super 9\nosupersub /L",
            "Morphine [struck out: 10] 5 mg\n10^9/L",
        ),
        (r"38\'b0C, 50 {\f1 m}g, \u8805?3, \uc2\u181\'83\'ca g", "38°C, 50 µg, ≥3, µ g"),
        (r"{\deleted 50}5 mg{\*\unknown x}{\info{\author Jo}}", "5 mg"),
        (r"Latex{\v None}", "Latex\n[Hidden text was not read.]"),
        (
            r"\trowd\cellx1\cellx2\cellx3\intbl K\cell\cell 4\cell\row\pard After",
            "K |  | 4\n\nAfter",
        ),
        (
            r"Status {\field{\*\fldinst FORMDROPDOWN{\*\formfield{\fftype2\ffres1"
            r"{\*\ffl 0}{\*\ffl 3}}}}{\fldrslt}}",
            "Status 3",
        ),
        (r"See{\pict\wmetafile8\bin3 }}}}", "See\n[A picture was not read.]"),
    ],
)
def test_rtf_reads_as_it_looks_on_the_page(rtf, expected):
    whole = r"{\rtf1\ansi{\fonttbl{\f0 Arial;}{\f1\fcharset2 Symbol;}}" + rtf + "}"
    assert read_record("letter.doc", whole.encode()) == expected


def mail(text, *attachments):
    message = EmailMessage()
    message["From"], message["Date"] = "Jo Bloggs <jo@example.org>", "3 Dec 2026 09:00 +0000"
    message.set_content(text)
    for name, data in attachments:
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message


def test_a_mail_is_read_with_its_attachments_and_names_those_that_are_not(no_ocr):
    inner = mail("Earlier.", ("k.csv", b"Test,Result\nPotassium,7.1"))
    message = mail("See these.", ("a.pdf", pdf(text_at(9, 9, "Letter"))), ("b.png", picture()))
    message.add_attachment(inner)
    message.add_attachment(b"%PDF-1", "application", "pdf", filename="c.pdf")
    found = read_document("a", message.as_bytes())
    assert found.text.startswith("Date: 2026-12-03\n\nSee these.\n\n[Attachment: a.pdf]\nLetter\n")
    assert "Bloggs" not in found.text
    assert [found.text[e.start : e.end] for e in found.entries] == ["Potassium | 7.1"]
    assert [gap.partition(" was not read.")[0] for gap in found.gaps] == [
        "The attachment b.png",
        "The attachment c.pdf",
    ]
    assert latest("a", message.as_bytes(), "potassium") == [7.1]


def test_the_formatted_version_of_a_mail_is_the_one_read():
    message = mail("Morphine 105 mg")
    message.add_alternative("Morphine <del>10</del>5 mg", subtype="html")
    assert read_record("a.eml", message.as_bytes()).endswith("\n\nMorphine [struck out: 10] 5 mg")


def test_a_typed_memo_is_not_taken_for_a_mail():
    memo = "From: Ward 4\nSubject: Referral\nAllergies: latex\n\nPlease see."
    assert read_record("a.txt", memo.encode()) == memo


def test_files_inside_files_are_read_only_so_deep():
    data = b"Innermost"
    for _ in range(7):
        data = mail("See this.", ("a", data)).as_bytes()
    found = read_document("a.eml", data)
    assert "Innermost" not in found.text and "5 levels" in found.gaps[0]


def test_nothing_that_a_file_points_to_is_fetched(tmp_path):
    (secret := tmp_path / "secret").write_text("Secret")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/x"
        html = (
            f'<link rel=stylesheet href="{url}"><img src="{url}"><iframe src="{url}"></iframe>Seen'
        )
        assert len(read_document("a.html", html.encode()).gaps) == 2
        entity = f'<!DOCTYPE a SYSTEM "{url}" [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'
        with pytest.raises(Problem, match="entities"):
            read_record(
                "a", f"{entity}<ClinicalDocument><title>&e;</title></ClinicalDocument>".encode()
            )
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"<div>" * 5000 + b"K", "nested too deeply"),
        (b"<table>" + b"<tr><td colspan=9999>K" * 200, "1,000,000 cells"),
        (rb"{\rtf1" + b"{" * 5000, "nested too deeply"),
        (rb"{\rtf1 Morphine 1", "damaged"),
        (b"MIME-Version: 1.0\n\n" + b"--b\n" * 30_000, "attachments"),
    ],
    ids=range(5),
)
def test_markup_past_a_limit_or_cut_short_is_refused(data, reason):
    with pytest.raises(Problem, match=reason):
        read_record("a", data)


RTF = r"\par \cell \row \trowd \intbl \pard \strike \u-3 \uc9 \'b5 \* \pict \fldinst \v \bin2 \f1"
HTML = "<table> <tr> <td> <td/colspan=2> <td/rowspan=3> </table> <s> <sup> <li> <img> <select> </p>"


@given(st.data(), st.sampled_from([(r"{\rtf1 Kept ", RTF, "}"), ("<p>Kept ", HTML, "")]))
def test_any_arrangement_of_markup_is_read(data, language):
    start, tags, end = language
    parts = data.draw(st.lists(st.sampled_from([*tags.split(), "text ", "5"]), max_size=20))
    body = " ".join(parts)
    assert "Kept" in read_record("a", (start + (f"{{{body}   }}" if end else body) + end).encode())


@pytest.mark.parametrize("ending", ["\r", "\r\n", " \n"])
def test_a_mail_reads_the_same_however_its_lines_end(ending):
    lines = ["MIME-Version: 1.0", "Content-Transfer-Encoding: quoted-printable"]
    data = "".join(line + ending for line in lines) + ending.strip(" ") + "50 =C2=B5g"
    assert read_record("a", data.encode()) == "50 µg"


def test_a_mail_with_an_impossible_date_is_read():
    assert read_record("a.eml", b"Date: 3 Dec %s 09:00\n\nK 7.1" % (b"9" * 30)) == "K 7.1"
