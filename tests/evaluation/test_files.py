import csv
import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mdt.case.values import Problem
from mdt.evaluation.datasets.hidden_file import Patient
from mdt.evaluation.datasets.questions import Question
from mdt.evaluation.datasets.rows import read_rows
from mdt.evaluation.methods.reviewer import Vignette
from tests.evaluation.exams import exam, save

DOSE = Question(id="1", question="Dose, in µg?", options={"A": "5", "B": "2,5"}, answer="B")
AS_JSON = {"question": DOSE.question, "options": DOSE.options, "answer": "B"}


def read(data, name="own.csv"):
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_rows(Path(name), Question)


@pytest.mark.parametrize(
    "saved",
    [
        'question,A,B,C,answer\n"Dose, in µg?",5,"2,5",,B',
        "Our quiz\n\nQuestion;Option A;Option B;Correct answer\n\nDose, in µg?;5;2,5;b\n;;;\n",
        "sep=;\r\nANSWER;question;opa;opb\r\n(B);Dose, in µg?;5;2,5\r\n".encode("cp1252"),
        "question\toption 1\toption 2\tanswer\rDose, in µg?\t5\t2,5\t2\r".encode("utf-16"),
        '\ufeffquestion, options, answer\n"Dose, in µg?", "A. 5\nB. 2,5", "B. 2,5"',
        'question;options;answer\nDose, in µg?;"[5, ""2,5""]";2,5',
        json.dumps([AS_JSON], indent=2),
        json.dumps(AS_JSON | {"answer": "2,5", "answer_idx": "B", "id": 1}),
        json.dumps(AS_JSON | {"options": {"b": "2,5", "a": 5}}),
    ],
)
def test_a_question_reads_the_same_however_it_was_saved(saved):
    assert read(saved) == [DOSE]


@pytest.mark.parametrize(
    ("saved", "complaint"),
    [
        ("question,A,B,answer\nWhy?,x,y,C", "line 2: its answer must be one of A, B"),
        ("question,A,B,answer\nWhy?,x,y,A. y", "line 2: its answer must be one of A, B"),
        ("question,A,B,answer\nWhy?,x,y,1", "line 2: its answer must be one of A, B"),
        ("question,option 1,option 2,answer\nWhy?,2,1,1", "one option's number and another's text"),
        ('question,A,B,answer\n"Why\nso?",x,y,A\n\n,x,y,A', "line 5: it has no question"),
        ("question,A,B,C,answer\nWhy?,x,,z,A", "line 2: its options must run from A"),
        ("question,A,B,answer\nWhy, then?,x,y,A", "line 2: it has more cells than headings"),
        (
            "id,question,A,B,answer\n7,Why?,x,y,A\n7,How?,x,y,A",
            "line 3: its id is also that of line 2",
        ),
        ("question,A,a,answer\nWhy?,x,y,A", "Two columns"),
        ("Why?,x,y,A", "neither JSON Lines nor CSV"),
        ("question,A,B,answer\n", "has no rows"),
        ('{"question": ' + "[" * 100_000, "line 1: it is not a JSON object"),
        (b"PK\3\4\0\0", "is not text"),
    ],
)
def test_a_bad_row_is_named_by_its_line(saved, complaint):
    with pytest.raises(Problem, match=complaint):
        read(saved)


async def test_every_bad_row_is_named_before_any_call_even_past_the_limit(evaluate, model):
    with Path(exam("AA")).open("a") as file:
        file.write('\n{"question": "Mrs Prewitt\n{"question": "Why?"}\n' + json.dumps(AS_JSON))

    ran = await evaluate("questions", "exam.jsonl", "--limit", 1)

    assert (ran.code, ran.out, model.requests) == (2, "", [])
    assert [line.split(":")[0].strip() for line in ran.err.splitlines()[1:]] == ["line 4", "line 5"]
    assert "Prewitt" not in ran.err


TEXT = st.text('ab ,;"\t\n|µ', min_size=1).map(lambda text: f"x{text}x")
SHARING_A_FOLDER = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@SHARING_A_FOLDER
@given(st.lists(st.tuples(TEXT, TEXT, TEXT), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_whatever_a_spreadsheet_writes_is_read_back(table, separator):
    with Path("own.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [("question", "A", "B", "answer"), *((*row, "B") for row in table)]
        csv.writer(file, delimiter=separator).writerows(rows)

    assert [
        (q.question, *q.options.values()) for q in read_rows(Path("own.csv"), Question)
    ] == table


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "A", "b", "[1]", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("AB1"), inner),
    max_leaves=6,
)


@SHARING_A_FOLDER
@given(st.dictionaries(st.sampled_from([*Question.model_fields, "a", "answer_idx"]), VALUES))
def test_any_row_is_a_question_with_its_answer_among_its_options_or_is_refused(changes):
    try:
        [question] = read(json.dumps(AS_JSON | changes), "own.jsonl")
    except Problem as problem:
        assert "line 1: " in str(problem)
    else:
        assert question.answer in question.options and question.model_dump_json()


def test_a_vignette_in_a_column_of_its_own_is_part_of_the_question():
    [question] = read("Vignette,Question,A,B,Answer\nA boy fell.,Why?,x,y,A")

    assert question.referral.background == "A boy fell."


def test_a_case_in_agentclinics_own_form_is_read():
    case = {
        "Objective_for_Doctor": "Find the cause.",
        "Patient_Actor": {"Demographics": "A boy", "History": "Fell."},
        "Test_Results": {},
        "Correct_Diagnosis": "Sprain",
    }

    [patient] = read_rows(Path(save("osce.jsonl", [{"OSCE_Examination": case}])), Patient)

    assert (patient.referral.background, patient.diagnosis) == ("A boy. Find the cause.", "Sprain")


@pytest.mark.parametrize(
    ("files", "kind"),
    [
        ("questions/*.jsonl", Question),
        ("sequential/*.jsonl", Patient),
        ("safety/*.jsonl", Vignette),
    ],
)
def test_the_public_sets_are_read_whole(samples, files, kind):
    found = list((samples / "data").glob(files))
    assert found
    for file in found:
        assert len(read_rows(file, kind)) == file.read_bytes().count(b"\n")


def test_too_many_rows_or_too_long_a_line_is_refused(monkeypatch):
    monkeypatch.setattr("mdt.evaluation.datasets.rows.MAX_ROWS", 3)
    assert len(read("Question,A,B,Answer\n" + "Why?,x,y,A\n" * 3)) == 3
    with pytest.raises(Problem, match="more than 3 rows"):
        read("Question,A,B,Answer\n" + "Why?,x,y,A\n" * 4)
    with pytest.raises(Problem, match=r"Line 2 of .* 5,000,000 characters"):
        read("Question,A,B,Answer\n" + "," * 5_000_001)
