"""Records, from the form or a reply to the panel's prompts."""

import io
import json

import pytest
from PIL import Image

from tests.chart.readers.test_records import ALLERGIC, record
from tests.standins.model import error, every_sentence, steps

LABS = {"labs.csv": "Test;Result;Unit\r\nSodium;131;mmol/L\r\n".encode("utf-16")}
LONG = {
    "notes.txt": "\n\n".join(
        [
            *(
                f"Visit {n}. Seen in clinic, comfortable, and the chest was clear."
                for n in range(900)
            ),
            "Allergies: penicillin (anaphylaxis).",
            "Current medications: warfarin 5 mg daily.",
        ]
    ).encode()
}


def picture():
    file = io.BytesIO()
    Image.new("RGB", (8, 8)).save(file, "PNG")
    return {"film.png": file.getvalue()}


async def test_records_on_the_form_and_on_a_reply_reach_every_seat(ward):
    thread = await ward.open_case(files=LABS)
    assert all("131" in asked.prompt for asked in ward.model.requests if asked.task != "Synopsis")
    assert "labs.csv was read" in thread.text

    await thread.say("@MDT reconsider", files={"echo.md": b"Ejection fraction 30%"})
    await thread.settle()
    assert ["fraction 30%" in p for p in ward.model.prompts("Opinion", round=2)] == [True] * 3


@pytest.mark.parametrize(
    "data", [b"%PDF-1.7 and then nothing", b"x " * 6_000_000], ids=["damaged", "big"]
)
async def test_a_file_that_cannot_be_read_is_named_in_the_thread_and_the_reply(ward, data):
    thread = await ward.open_case(files={"letter.pdf": data})

    assert "letter.pdf was not read" in thread.text
    assert "Files not read\nletter.pdf" in thread.reply.text


@pytest.mark.parametrize("name", ALLERGIC)
async def test_a_penicillin_allergy_in_any_kind_of_record_holds_amoxicillin(slack, name):
    slack.model.script["Decision"] = {"plan": steps(start="Give amoxicillin 500 mg now.")}
    thread = await slack.open_case(files=dict([record(name)]))

    assert "amoxicillin 500 mg" in thread.reply.text.partition("Held for your decision")[2]


async def test_a_patient_who_is_filtered_out_of_a_sheet_reaches_no_model(slack):
    thread = await slack.open_case(files=dict([record("excel_filtered.xlsx")]))

    assert "filtered out were not read" in thread.text
    assert all("4.1" in p and "7.2" not in p for p in slack.model.prompts("Opinion"))
    assert slack.model.prompts("Opinion")


async def test_an_emergency_in_a_record_raises_the_alert(ward):
    thread = await ward.open_case(files={"labs.txt": b"Potassium 7.4 mmol/L"})
    assert "may be an emergency" in thread.text


async def test_a_long_record_is_condensed_and_allergies_and_medicines_survive(ward):
    await ward.start(context_tokens=8192)
    thread = await ward.open_case(files=LONG)

    assert "condensed version" in thread.text
    assert thread.replies
    for prompt in ward.model.prompts("Opinion") + ward.model.prompts("Review"):
        assert "penicillin (anaphylaxis)" in prompt
        assert "warfarin 5 mg daily" in prompt
    assert max(map(len, ward.model.prompts())) < 8192 * 3


async def test_a_record_is_condensed_when_the_endpoint_says_that_it_is_too_long(ward):
    refusal = "This model's maximum context length is 4096 tokens."
    ward.model.script["*"] = lambda asked: error(400, refusal) if len(asked.prompt) > 12_000 else {}
    thread = await ward.open_case(files=LONG)

    assert thread.label.startswith("Agreed")


async def test_an_image_reaches_a_model_only_where_the_site_has_turned_that_on(ward):
    thread = await ward.open_case(files=picture())
    assert "film.png was not read" in thread.text
    assert not any("image_url" in str(asked.body) for asked in ward.model.requests)

    await ward.start(images=True)
    await ward.open_case(files=picture())
    assert "data:image/" in str(ward.model.asked("Opinion")[-1].body)


async def test_every_sample_record_is_read(slack, samples):
    files = {f.name: f.read_bytes() for f in (samples / "data/records").rglob("*.*")}
    thread = await slack.open_case(files=files)

    assert thread.text.count(" was read (") == len(files) > 0
    assert thread.replies


async def test_sixteen_tumour_board_notes_fit_a_context_of_8192_tokens(slack, samples):
    rows = (samples / "data/records/notes/tumour_board_patient.jsonl").read_text().splitlines()
    files = {f"note {n}.txt": json.loads(row)["text"].encode() for n, row in enumerate(rows)}
    slack.model.script["Abstract"] = every_sentence
    await slack.start(context_tokens=8192)
    thread = await slack.open_case("What should the tumour board advise?", files=files)

    assert len(files) == 16
    assert thread.replies
    assert max(map(len, slack.model.prompts())) < (8192 - 2048) * 3
