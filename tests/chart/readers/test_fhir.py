import json
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdt.case.values import Problem
from mdt.chart.readers import essentials, read_document, read_record
from tests.chart.readers.files import bundle, latest, pdf, resource, text_at


def status(code):
    return {"coding": [{"code": code}]}


def order(name, state, kind="MedicationRequest", **fields):
    return resource(kind, status=state, medicationCodeableConcept={"text": name}, **fields)


def read(*resources, **fields):
    return read_record("export.json", bundle(*resources, **fields))


PATIENT = resource(
    "Patient",
    id="p",
    name=[{"family": "Okafor"}],
    address=[{"city": "Leeds"}],
    gender="female",
    birthDate="1950-06-02",
    deceasedDateTime="2020-06-01",
)


def test_a_patient_is_only_an_age_and_a_sex():
    assert read(PATIENT) == "Patient:\n- 69 years old, female, deceased"
    assert "5 months old" in read({**PATIENT, "birthDate": "2020-01-01"})


def test_current_medicines_stand_apart_from_stopped_ones():
    text = read(
        order("Apixaban", "active"),
        order("Ramipril", "on-hold"),
        order("Warfarin", "stopped", dosageInstruction=[{"text": "5 mg daily"}]),
        order("Aspirin", "active", doNotPerform=True),
        order("Prednisolone", "active", "MedicationStatement", effectivePeriod={"end": "2019"}),
        order("Digoxin", "entered-in-error"),
    )
    assert essentials(text) == ["Current medicines:\n- Apixaban\n- Ramipril, status on-hold"]
    assert all(name in text for name in ("Warfarin", "Aspirin", "Prednisolone"))
    assert "Digoxin" not in text


@pytest.mark.parametrize(
    "reference", ["#m", "Medication/m", "https://x.test/Medication/m/_history/2"]
)
def test_a_medicine_is_found_by_reference_with_its_dose(reference):
    medicine = resource("Medication", "Methotrexate", id="m")
    dose = {
        "doseAndRate": [{"doseQuantity": {"value": 15, "unit": "mg"}}],
        "timing": {"repeat": {"frequency": 1, "period": 1, "periodUnit": "wk"}},
    }
    request = resource(
        "MedicationRequest",
        status="active",
        medicationReference={"reference": reference},
        dosageInstruction=[dose],
    )
    parts = [{**request, "contained": [medicine]}] if reference == "#m" else [request, medicine]
    assert read(*parts) == "Current medicines:\n- Methotrexate, 15 mg, once every week"


def test_a_medicine_that_nothing_prescribes_is_not_dropped_silently():
    assert "Medication: Digoxin" in read(PATIENT, resource("Medication", "Digoxin", id="m"))


def test_an_allergy_keeps_its_reaction_and_a_refuted_one_says_so():
    reaction = {"substance": {"text": "Penicillin"}, "manifestation": [{"text": "Anaphylaxis"}]}
    text = read(
        resource("AllergyIntolerance", reaction=[reaction]),
        resource("AllergyIntolerance", "Latex", verificationStatus=status("refuted")),
    )
    assert text == "Allergies:\n- Penicillin, reaction: Anaphylaxis\n- Latex, refuted"


def test_results_are_dated_newest_first_with_units():
    def result(name, when, **value):
        return resource("Observation", name, effectiveDateTime=when, **value)

    text = read(
        result("K", "2024-01-01T08:00:00Z", valueQuantity={"value": 4.2, "unit": "mmol/L"}),
        result("K", "2024-01-01T20:00:00Z", valueQuantity={"value": 7.2, "code": "mmol/L"}),
        result("CRP", "2023", valueQuantity={"value": 5, "comparator": "<", "unit": "mg/L"}),
        result("Blasts", "2023", valueInteger=0),
        result("Pregnant", "2023", valueBoolean=False),
    )
    assert text.splitlines()[1:] == [
        "2024-01-01 20:00:",
        "- K: 7.2 mmol/L",
        "2024-01-01 08:00:",
        "- K: 4.2 mmol/L",
        "2023:",
        "- CRP: <5 mg/L",
        "- Blasts: 0",
        "- Pregnant: no",
    ]


def test_a_single_resource_is_read():
    asthma = resource("Condition", "Asthma", clinicalStatus=status("resolved"))
    assert (
        read_record("a.json", json.dumps(asthma).encode()) == "Past problems:\n- Asthma, resolved"
    )


def test_what_was_left_out_is_named():
    text = read(PATIENT, resource("Claim"), link=[{"relation": "next"}])
    assert "1 claim" in text
    assert "other pages" in text


@pytest.mark.parametrize(
    ("resources", "reason"),
    [
        ([PATIENT, {**PATIENT, "id": "q"}], "more than one patient"),
        (
            [resource("Condition", "Gout", subject={"reference": f"Patient/{i}"}) for i in "pq"],
            "more than one patient",
        ),
        ([resource("OperationOutcome")], "holds no problems"),
        ([{"id": "no type"}], "damaged"),
    ],
)
def test_an_export_that_would_mislead_is_refused(resources, reason):
    with pytest.raises(Problem, match=reason):
        read(*resources)


@pytest.mark.parametrize(
    ("kind", "state", "fields", "assertion"),
    [
        ("MedicationRequest", "active", {"intent": "plan"}, "present"),
        ("MedicationRequest", "draft", {}, "planned"),
        ("MedicationOrder", "active", {"dateEnded": "2020-01-01"}, "past"),
        ("MedicationStatement", "active", {"wasNotTaken": True}, "absent"),
        (
            "MedicationStatement",
            "recorded",
            {"adherence": {"code": status("not-taking")}},
            "absent",
        ),
        ("MedicationAdministration", "not-done", {}, "absent"),
        ("MedicationAdministration", "completed", {"effectiveDateTime": "2020-01-01"}, "past"),
        ("MedicationAdministration", "in-progress", {"effectiveDateTime": "2020-01-01"}, "present"),
    ],
)
def test_whether_a_medicine_is_taken_is_read_in_every_version(kind, state, fields, assertion):
    [entry] = read_document("a", bundle(order("Warfarin", state, kind, **fields))).entries
    assert (entry.kind, entry.name, entry.assertion) == ("medicine", "Warfarin", assertion)


def test_a_drug_in_the_note_on_an_allergy_is_outside_its_entry():
    allergy = resource("AllergyIntolerance", "Penicillin", note=[{"text": "Tolerates cefalexin"}])
    found = read_document("a", bundle(allergy))
    assert "cefalexin" in found.text[found.entries[0].end :]


def test_elements_and_resources_that_are_not_known_are_passed_on_without_identities():
    who = {"reference": "Practitioner/1", "display": "Dr Okafor"}
    local = [{"url": "https://x.test/next-of-kin", "valueHumanName": {"family": "Okafor"}}]
    text = read(
        resource("Procedure", "Colectomy", marginStatus={"text": "R1"}, by=who, extension=local),
        resource("TumourBoardAdvice", "Radiotherapy", performer=[{"display": "Dr Okafor"}]),
        resource("FamilyMemberHistory", name="Tom Okafor", condition=[{"code": {"text": "Gout"}}]),
    )
    assert all(words in text for words in ("margin status: R1", "Radiotherapy", "relative: Gout"))
    assert "Okafor" not in text


def test_a_code_with_no_words_is_named_by_its_system_and_the_thread_is_told():
    code = {"coding": [{"system": "http://snomed.info/sct", "code": "123456"}]}
    found = read_document("a", bundle(resource("AllergyIntolerance", code=code)))
    assert "code 123456 in SNOMED CT" in found.text and "no rule can check it" in found.gaps[0]


def test_a_document_is_read_from_its_binary_and_one_that_is_only_a_link_is_named():
    binary = resource("Binary", id="b", data=b64encode(pdf(text_at(9, 9, "K 7.1"))).decode())
    documents = [
        resource("DocumentReference", date="2026-11-02", content=[{"attachment": {"url": url}}])
        for url in ("Binary/b", "https://x.test/elsewhere")
    ]
    found = read_document("a", bundle(binary, *documents))
    assert found.text.count("K 7.1") == 1
    assert found.gaps == ("A document that the record only links to was not read.",)


def test_xml_reads_as_the_same_record_in_json_does():
    xml = """<Bundle xmlns="http://hl7.org/fhir"><entry><resource><Observation>
        <code><text value="Blood pressure"/></code><effectiveDateTime value="2026-11-02"/>
        <component><code><text value="Systolic"/></code>
        <valueQuantity><value value="82"/><unit value="mmHg"/></valueQuantity></component>
        </Observation></resource></entry></Bundle>"""
    part = {"code": {"text": "Systolic"}, "valueQuantity": {"value": 82, "unit": "mmHg"}}
    same = resource(
        "Observation", "Blood pressure", effectiveDateTime="2026-11-02", component=[part]
    )
    assert read_document("a", xml.encode("utf-16")) == read_document("a", bundle(same))
    assert latest("a", xml.encode(), "systolic") == [82]


KEYS = st.sampled_from(
    "code text coding status valueQuantity value reference result note dosage timing repeat "  # noqa: SIM905
    "extension url reaction component low start medicationReference subject birthDate".split()
)
KINDS = ("Patient", "Observation", "Condition", "MedicationRequest", "AllergyIntolerance", "Flag")
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 4.5, "", "word", "2026", "#a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(st.sampled_from(KINDS), st.dictionaries(KEYS, VALUES, max_size=4))
def test_one_odd_resource_does_not_lose_the_rest(kind, fields):
    assert "Latex" in read(resource("AllergyIntolerance", "Latex"), resource(kind, **fields))


@pytest.mark.parametrize("given", [{"code": "EMER"}, [status("EMER")]])
def test_an_encounters_class_is_put_into_words(given):
    assert read(resource("Encounter", **{"class": given})).endswith("- Encounter: emergency")


def test_the_bare_code_for_no_known_allergy_is_no_allergy():
    code = {"coding": [{"system": "http://snomed.info/sct", "code": "716186003"}]}
    [entry] = read_document("a", bundle(resource("AllergyIntolerance", code=code))).entries
    assert entry.assertion == "absent"


def test_a_date_in_a_local_form_ends_no_course_and_is_named():
    period = {"start": "01/01/2026", "end": "01/01/2999"}
    taken = order("Warfarin", "active", "MedicationStatement", effectivePeriod=period)
    found = read_document("a", bundle(taken))
    assert [entry.assertion for entry in found.entries] == ["present"]
    assert found.gaps == ("A date that is not written as the standard has it was not read.",)
