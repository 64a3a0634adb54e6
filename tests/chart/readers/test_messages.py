"""HL7 v2 messages and CDA documents."""

from base64 import b64encode

import pytest

from mdt.case.values import Problem
from mdt.chart.readers import read_document, read_record
from mdt.safety.plans import drug_history
from tests.chart.readers.files import chart_of, latest, pdf, text_at

HEADER = "MSH|^~\\&|LAB|H|||202611021000||ORU^R01|1|P|2.5"
PATIENT = "PID|1||77^^^H||OKAFOR^ADA||19610402|F|||4 Larch Row^^Leeds"
ORDER = "OBR|1||9|UE^Renal profile|||202611020900+0100"


def message(*segments, between="\r"):
    return between.join([HEADER, PATIENT, *segments]).encode()


def potassium(value, status="F"):
    return f"OBX|1|NM|2823-3^K^LN||{value}|mmol/L|3.5-5.0||||{status}"


def entries(data):
    return [(e.kind, e.name, e.assertion) for e in read_document("a", data).entries[2:]]


@pytest.mark.parametrize("between", ["\r", "\n", "\r\n"])
def test_a_result_keeps_its_code_unit_and_time_and_the_patient_only_an_age_and_sex(between):
    found = read_document("a", b"\x0b" + message(ORDER, potassium(7.1), between=between) + b"\x1c")
    born, sex, result = found.entries
    assert (born.when, sex.name) == ("1961-04-02", "female")
    assert (result.loinc, result.value, result.unit) == ("2823-3", 7.1, "mmol/L")
    assert result.when == "2026-11-02T09:00+01:00"
    assert not any(word in found.text for word in ("OKAFOR", "Larch", "1961"))


@pytest.mark.parametrize(
    ("later", "values"), [(potassium(4.1, "C"), [4.1]), (potassium(7.1, "W"), [])]
)
def test_a_later_message_corrects_or_withdraws_a_result(later, values):
    data = message(ORDER, potassium(7.1), HEADER, PATIENT, ORDER, later)
    assert "7.1" not in read_record("a", data)
    assert latest("a", data, "potassium") == values


def test_a_result_in_urine_is_not_one_in_blood():
    assert latest("a", message(ORDER, potassium(7.1), "SPM|1|||UR"), "potassium") == []


def test_reports_notes_escapes_and_attachments_are_read():
    attached = b64encode(pdf(text_at(9, 9, "Margin involved"))).decode()
    text = read_record(
        "a",
        message(
            ORDER,
            r"OBX|1|TX|R^Report||Grade 3 \T\ necrosis\.br\Count 10\S\9",
            "OBX|2|TX|R^Report||Second line",
            "NTE|1||Phoned to the ward",
            "OBX|3|SN|C^CRP||<^5|mg/L",
            f"OBX|4|ED|P^Pathology||^AP^PDF^Base64^{attached}",
        ),
    )
    assert text.endswith(
        "Grade 3 & necrosis\nCount 10^9\n    Second line\n    Phoned to the ward\n"
        "  - CRP: <5 mg/L\n  - Pathology\nMargin involved"
    )


def test_each_sensitivity_stays_with_its_organism():
    cultures = [
        f"OBX|1|CE|O^Organism|{n}|^{name}" for n, name in enumerate(["E. coli", "Proteus"], 1)
    ]
    tested = [f"OBX|1|ST|M^Meropenem|{n}|{flag}|||{flag}" for n, flag in enumerate("SR", 1)]
    assert read_record("a", message(ORDER, *cultures, *tested)).endswith(
        "E. coli\n    - Meropenem: S (susceptible)\n"
        "  - Organism: Proteus\n    - Meropenem: R (resistant)"
    )


def test_allergies_diagnoses_and_orders_are_entries_and_unknown_segments_are_counted():
    data = message(
        *("AL1|1|DA|^Penicillin|SV|Anaphylaxis", "DG1|1||J45^Asthma^I10", "ZXY|1"),
        *("ORC|NW", "RXE||^Digoxin|125||mcg", "ORC|DC", "RXE||^Warfarin|5||mg"),
    )
    assert entries(data) == [
        ("allergy", "Penicillin", "present"),
        ("medicine", "Digoxin", "present"),
        ("medicine", "Warfarin", "past"),
        ("condition", "Asthma", "present"),
    ]
    assert read_document("a", data).gaps == ("Segments of an unknown kind were not read: 1 ZXY.",)


def cda(*sections, body=None, patients=1):
    patient = (
        "<recordTarget><patientRole><patient><name>Ada Okafor</name>"
        '<administrativeGenderCode code="F"/><birthTime value="19610402"/>'
        "</patient></patientRole></recordTarget>"
    )
    inner = "".join(f"<component><section>{section}</section></component>" for section in sections)
    return (
        '<?xml version="1.0"?><!-- An export --><ClinicalDocument xmlns="urn:hl7-org:v3">'
        f'<effectiveTime value="20261203"/>{patient * patients}'
        f"<component>{body or f'<structuredBody>{inner}</structuredBody>'}</component>"
        "</ClinicalDocument>"
    ).encode()


def drug(name, inner="", attributes=""):
    return (
        f"<entry><substanceAdministration {attributes}>{inner}<consumable><manufacturedProduct>"
        f'<manufacturedMaterial><code displayName="{name}"/></manufacturedMaterial>'
        "</manufacturedProduct></consumable></substanceAdministration></entry>"
    )


def test_a_stopped_drug_in_the_narrative_of_a_cda_document_is_not_current():
    names = ("Warfarin", "Digoxin", "Aspirin")
    data = cda(
        f"<title>Medications</title><text><list>{''.join(f'<item>{n}</item>' for n in names)}"
        "</list></text>"
        + drug("Warfarin 5 MG", '<effectiveTime><high value="20240101"/></effectiveTime>')
        + drug("Digoxin", '<statusCode code="completed"/>')
        + drug("Aspirin", attributes='negationInd="true"')
    )
    medicines, _ = drug_history(chart_of("a", data))
    assert [fact.code for fact in medicines] == ["digoxin"]
    assert "Okafor" not in read_record("a", data)


def test_cda_allergies_results_and_relatives_are_entries():
    allergy = (
        '<entry><act><entryRelationship><observation negationInd="{}"><participant>'
        '<participantRole><playingEntity><code><originalText><reference value="#{}"/>'
        "</originalText></code></playingEntity></participantRole></participant>"
        "</observation></entryRelationship></act></entry>"
    )
    data = cda(
        '<code code="48765-2"/><text><content ID="a">Latex</content> <content ID="b">Egg</content>'
        f"</text>{allergy.format('false', 'a')}{allergy.format('true', 'b')}",
        '<code code="10157-6"/><entry><organizer><component><observation>'
        '<value displayName="Asthma"/></observation></component></organizer></entry>',
        '<entry><organizer><effectiveTime value="20261102"/><component><observation>'
        '<code code="2823-3" codeSystem="2.16.840.1.113883.6.1"/><value value="7.1" unit="mmol/L"/>'
        "</observation></component></organizer></entry>",
    )
    assert entries(data)[:3] == [
        ("allergy", "Latex", "present"),
        ("allergy", "Egg", "absent"),
        ("condition", "A relative: Asthma", "relative"),
    ]
    assert latest("a", data, "potassium") == [7.1]


def test_a_cda_document_that_wraps_a_file_is_read():
    wrapped = b64encode(pdf(text_at(9, 9, "Letter"))).decode()
    body = f'<nonXMLBody><text representation="B64">{wrapped}</text></nonXMLBody>'
    assert read_record("a", cda(body=body)).endswith("\nLetter")


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (message(PATIENT.replace("77", "78")), "more than one patient"),
        (cda(patients=2), "more than one patient"),
        (HEADER.encode(), "no results"),
        (message(*["NTE|1"] * 50_000), "50,000 segments"),
        (cda()[:-9], "XML is damaged at line 1"),
        (cda("<text>" + "<content>" * 300), "nested too deeply"),
    ],
    ids=range(6),
)
def test_a_message_that_would_mislead_or_is_past_a_limit_is_refused(data, reason):
    with pytest.raises(Problem, match=reason):
        read_record("a", data)


def test_a_cda_section_of_allergies_is_known_by_its_code():
    data = cda('<code code="48765-2"/><title>Alertas</title><text>Penicillin</text>')
    medicines, allergies = drug_history(chart_of("a", data))
    assert (medicines, [fact.code for fact in allergies]) == ([], ["penicillin"])


def test_a_damaged_attachment_loses_no_more_of_a_cda_document():
    media = '<observationMedia><value representation="B64">A</value></observationMedia>'
    found = read_document("a", cda(f"<text>Latex</text><entry>{media}</entry>"))
    assert "Latex" in found.text and found.gaps == ("An attached document was not read.",)
