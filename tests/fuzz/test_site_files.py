"""A benchmark's file or a price list is read, or refused with a Problem."""

import json
from contextlib import suppress

from hypothesis import given, note

from mdt.case.values import Problem
from mdt.evaluation.datasets.consults import Consult
from mdt.evaluation.datasets.hidden_file import Patient
from mdt.evaluation.datasets.questions import Question
from mdt.evaluation.datasets.rows import read_rows
from mdt.evidence.price_file import read_prices
from tests.fuzz import mutations
from tests.fuzz.mutations import DICE

ROWS = [
    (Question, {"id": 1, "question": "Which?", "options": {"A": "Wait", "B": "2"}, "answer": "B"}),
    (Question, "id,question,1,choice 1,choice 2,answer\n1,Which?,,Wait,2.5,(1) Wait\n"),
    (Consult, {"case": "Na 118. What next?", "options": [{"text": "Wait", "score": 9}]}),
    (Consult, 'case;must;must not\nNa 118;"Stop it\nRepeat it";Give water\n'),
    (Patient, {"objective": "Cough", "patient": {"demographics": ["5 y"]}, "diagnosis": "Croup"}),
]
PRICES = 'Test,Aliases,Price\nMRI,mr;scan,"£1,250.50"\nBlood count,FBC,12.25\nTotal,,1262.75'


@given(DICE)
def test_every_row_that_is_read_can_be_put_to_the_panel(tmp_path_factory, dice):
    kind, row = dice.choice(ROWS)
    is_table = isinstance(row, str)
    note(text := mutations.text(dice, row) if is_table else json.dumps(mutations.tree(dice, row)))
    (file := tmp_path_factory.getbasetemp() / "rows").write_bytes(text.encode())
    with suppress(Problem):
        for item in read_rows(file, kind):
            assert item.referral.background or item.referral.question


@given(DICE)
def test_every_price_that_is_read_is_an_amount(dice):
    note(text := mutations.text(dice, PRICES))
    with suppress(Problem):
        assert all(0 <= priced.price < 1e30 for priced, _ in read_prices(text.encode()))
