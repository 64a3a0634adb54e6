import json

import pytest

from mdt.case.values import Problem
from mdt.chart.readers import essentials, read_record


def resource(kind, name=None, /, **fields):
    return {"resourceType": kind, **({"code": {"text": name}} if name else {}), **fields}


def status(code):
    return {"coding": [{"code": code}]}


def order(name, state, kind="MedicationRequest", **fields):
    return resource(kind, status=state, medicationCodeableConcept={"text": name}, **fields)


def read(*resources, **fields):
    bundle = resource("Bundle", entry=[{"resource": r} for r in resources], **fields)
    return read_record("export.json", json.dumps(bundle).encode())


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
