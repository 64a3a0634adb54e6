import json
from datetime import UTC, datetime

import pytest

from mdt.chart.model import Chart, Source
from mdt.chart.readers import read_document
from mdt.safety.plans import drug_history

WARFARIN = {"name": "warfarin", "dose": "5 mg daily"}
APIXABAN = {"name": "apixaban", "dose": "5 mg twice daily", "stopped": False}


def drugs(value):
    document, at = read_document("a.json", json.dumps(value).encode()), datetime.now(UTC)
    chart = Chart([Source("a", "a", at, document.text, True, document.entries)], at)
    return [{fact.code for fact in facts} for facts in drug_history(chart)]


@pytest.mark.parametrize(
    "ended",
    [
        {"stopped": True},
        {"isDiscontinued": "yes"},
        {"stopped": "2021-03-14"},
        {"status": "Stopped"},
        {"active": False},
        {"end_date": "2021-03-14"},
    ],
    ids=str,
)
def test_a_stopped_medicine_is_not_current_however_the_json_is_shaped(ended):
    old = WARFARIN | ended
    for value in (
        {"medications": [old, APIXABAN]},
        {"medications": [APIXABAN, old | {"prescriber": {"role": "GP"}}]},
        {"before": {"medicines": [old]}, "medicines": [APIXABAN]},
        {"meds": [{"drug": WARFARIN, **ended}, APIXABAN]},
        {"meds": {"warfarin": {"dose": "5 mg daily", **ended}, "apixaban": {"dose": "5 mg bd"}}},
        {"medication": old | {"note": "Now takes apixaban."}},
    ):
        assert drugs(value)[0] == {"apixaban"}, value


@pytest.mark.parametrize(
    "going_on",
    [{"stopped": False}, {"stopped": None}, {"stopped": "no"}, {"end_date": "2999-01-01"}],
    ids=str,
)
def test_a_medicine_that_has_not_stopped_is_current(going_on):
    assert drugs({"medications": [WARFARIN | going_on]})[0] == {"warfarin"}


def test_only_the_medicine_itself_is_stopped():
    value = {
        "stopped": True,
        "medications": [WARFARIN],
        "drug_allergies": [{"name": "penicillin", "active": False}],
    }
    assert drugs(value) == [{"warfarin"}, {"penicillin"}]
