"""Any file gives a Document that the chart and the rules can use, or a Problem."""

import json
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, note, settings
from PIL import ExifTags, Image

from mdt.case.values import Problem, Record
from mdt.chart.model import Chart, Source
from mdt.chart.readers import image_url, read_document
from mdt.safety.emergencies.finding import find
from mdt.safety.plans import check
from tests.chart.readers.files import pdf, picture, rows_at
from tests.fuzz import mutations
from tests.fuzz.mutations import DICE

fewer = settings(max_examples=settings().max_examples // 2)
RECORDS = Path(__file__).parents[1] / "chart/readers/records"
TODAY = datetime(2026, 12, 3, tzinfo=UTC)
HEADER = "MSH|^~\\&|LAB|H|||202611021000||ORU^R01|1|P|2.5\r"
TEXTS = {
    "a.csv": [
        "Test,Result,Unit,Date,Allergies\nPotassium,7.1 H,mmol/L,02/11/2026 09:00,Penicillin\n"
        'BP,80/40,,13/11/2026,\n"Platelets","1,234",10^9/L,45000,',
        "Test;2 Nov 2026;2026-11-03T08:00+01:00\nUrine\nSodium;<20;31\nCreatinine (µmol/L);88,5;3",
        "Date\tTime\tK\tNa\n2026-11-02\t9:00 pm\t4.1\t131\nMedicines\tAllergies\t\t\nDigoxin\tEgg",
    ],
    "a.hl7": [
        HEADER + "PID|1||77^^^H||OKAFOR^ADA||19610402|F\rAL1|1|DA|7980^^RXNORM|SV|Rash~Wheeze\r"
        "DG1|1||I48^Atrial fibrillation^I10||2020\rORC|NW\rRXE|^BD|1^Warfarin|5||mg\rRXR|PO\r"
        "TQ1|1||BID||||20260101|20270101\rRXA|0|1|20261101||1^Morphine|10|mg\r"
        "OBR|1||9|UE^Renal|||202611020900+0100\rOBX|1|NM|2823-3^K^LN|1|7.1|mmol/L|3.5-5|HH|||F\r"
        "NTE|1||Phoned \\T\\ seen\\.br\\\\XB5\\\rOBX|2|SN|C^CRP||<^5|mg/L\rADD|more\r"
        "OBX|3|ED|P||^AP^TXT^Base64^SyA0LjE=\rSPM|1|||UR"
    ],
    "a.html": [
        "<style>.a td, p>b{color:#fff;background:navy} @media print{p{display:none}}</style>"
        "<table class=a><tr><th>Test<th colspan=2>Result<tr><td rowspan=2>K<td><s>4</s>7.1"
        "<td>10<sup>9</sup></table><ul><li>Warfarin<li hidden>Egg</ul><img src='data:;base64,AA'>"
        "<p><input type=checkbox checked><select><option>1</select><font face=Symbol>m</font>g"
    ],
    "a.rtf": [
        r"{\rtf1\ansi\ansicpg1252{\fonttbl{\f1\fcharset204 Symbol;}}{\colortbl;\red255\green255"
        r"\blue255;}Morphine {\strike 10}5 {\f1 m}g\'b5\u8805?{\cf1 x}\par\trowd\clvmrg\cellx1"
        r"\cellx2\intbl K\cell 7.1\cell\row\pard{\field{\*\fldinst SYMBOL 109 \\f "
        r'"Symbol"{\*\formfield{\fftype2\ffres0{\*\ffl 3}}}}}{\footnote a}{\pict\bin2 ab}}'
    ],
    "a.eml": [
        "Date: 3 Dec 2026 09:00 +0000\nSubject: =?utf-8?q?50_=C2=B5g?=\nMIME-Version: 1.0\n"
        'Content-Type: multipart/mixed; boundary="b"\n\n--b\nContent-Type: text/html; charset=utf-8'
        "\n\n<p>Allergic to penicillin\n--b\nContent-Type: text/csv\nContent-Transfer-Encoding: "
        "base64\nContent-Disposition: attachment; filename*=utf-8''k.csv\n\nSyw3LjE=\n--b--\n"
    ],
}
CDA = b"""<ClinicalDocument xmlns="urn:hl7-org:v3"><effectiveTime value="20261203"/>
<recordTarget><patientRole><patient><birthTime value="19610402"/></patient></patientRole>
</recordTarget><section><code code="48765-2"/><title>Allergies</title>
<text><table><tr><td ID="a" colspan="2">Penicillin</td><td>Rash</td></tr></table></text>
<entry><act><entryRelationship><observation><participant><participantRole><playingEntity><code>
<originalText><reference value="#a"/></originalText></code></playingEntity></participantRole>
</participant></observation></entryRelationship></act></entry></section>
<section><text><list><item>Warfarin</item></list></text><entry><substanceAdministration>
<effectiveTime><low value="2023"/><high value="20240101"/></effectiveTime><doseQuantity value="5"/>
<consumable><manufacturedProduct><manufacturedMaterial><code displayName="Warfarin"/>
</manufacturedMaterial></manufacturedProduct></consumable></substanceAdministration></entry>
<entry><organizer><effectiveTime value="202611020900+0100"/><component><observation>
<code code="2823-3" codeSystem="2.16.840.1.113883.6.1"/><value value="7.1" unit="mmol/L"/>
</observation></component></organizer></entry><entry><observationMedia>
<value representation="B64">SyA0LjE=</value></observationMedia></entry></section>
</ClinicalDocument>"""
PAGE = rows_at([["Test", "Result", "Unit"], ["Potassium", "7.1", "mmol/L"], ["Na", "", "mmol/L"]])
PAGE += "40 660 400 52 re 190 660 m 190 712 l 40 696 m 440 696 l S 45 660 m 90 700 l S"
OPERATORS = [" 0 ", " 99999 ", " -1 0 0 1 300 0 cm ", " 3 Tr ", " 1 g ", " 0 Tz ", " 9 Ts ", " f "]


@pytest.fixture(autouse=True, scope="module")
def without_ocr():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "rapidocr", None)
        yield


def record(dice, pattern):
    return dice.choice(sorted(RECORDS.glob(pattern))).read_bytes()


def read(name, data):
    """Reads the file as far as the rules. Returns what went wrong inside a reader, if anything."""
    note(f"{name}: {data[:5000]!r}")
    try:
        document = read_document(name, data)
    except Problem as refusal:
        assert str(refusal).encode().endswith(b".")
        return refusal.__context__
    assert "".join([document.text, *document.gaps]).encode()
    assert all(0 <= e.start <= e.end <= len(document.text) for e in document.entries)
    stored = Record(name=name, entries=document.entries)
    assert Record.model_validate_json(stored.model_dump_json()) == stored
    chart = Chart([Source("f", name, TODAY, document.text, True, document.entries)], TODAY)
    find(chart)
    check(chart, "Start amoxicillin 1 g and apixaban 5 mg.")
    return None


@pytest.mark.parametrize("name", TEXTS)
@fewer
@given(DICE)
def test_a_changed_text_file_trips_up_no_reader(name, dice):
    """A reader that trips has the whole file refused as damaged, which loses the rest of it."""
    assert not read(name, mutations.text(dice, dice.choice(TEXTS[name])).encode())


@fewer
@given(DICE)
def test_changed_xml_trips_up_no_reader(dice):
    assert not read("a.xml", mutations.xml(dice, dice.choice([CDA, CDA, record(dice, "*.xml")])))


@fewer
@given(DICE)
def test_other_values_in_json_trip_up_no_reader(dice):
    changed = mutations.tree(dice, json.loads(record(dice, "*.json")), keep_types=True)
    assert not read("a.json", json.dumps(changed).encode())


@fewer
@given(DICE)
def test_json_of_another_shape_is_read_or_refused(dice):
    read("a.json", json.dumps(mutations.tree(dice, json.loads(record(dice, "*.json")))).encode())


@fewer
@given(DICE)
def test_a_changed_office_file_is_read_or_refused(dice):
    read("a", mutations.office(dice, record(dice, dice.choice(["*.xlsx"] * 9 + ["*.docx"]))))


@fewer
@given(DICE)
def test_a_changed_page_of_a_pdf_is_read_or_refused(dice):
    content = mutations.text(dice, PAGE, OPERATORS).encode("cp1252", "ignore").decode("cp1252")
    read("a.pdf", pdf(content))


@pytest.mark.filterwarnings("ignore:::PIL.*")
@fewer
@given(DICE)
def test_a_damaged_picture_is_passed_on_or_refused(dice):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    whole = picture(dice.choice(["PNG", "JPEG", "GIF", "WEBP"]), exif=exif)
    with suppress(Problem):
        url = image_url("a", mutations.binary(dice, whole))
        assert url is None or url.startswith("data:image/")
