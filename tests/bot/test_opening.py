"""The form, and the commands that only look."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdt.bot.card import Card, Section, split
from mdt.bot.handlers.referral import read_referral
from tests.standins.chat import CLINIC, DR_OKAFOR, WARD


async def test_text_after_the_command_fills_in_the_form(ward):
    typed = "new-case Na 118 & K <3. What next?\nA. Saline\nB. Restrict fluids"
    form = await ward.chat.command(DR_OKAFOR, WARD, typed)

    assert form.fields["background"] == "Na 118 & K <3."
    assert form.fields["question"] == "What next?"
    assert form.fields["options"] == "Saline\nRestrict fluids"


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("background", " \n", "empty"),
        ("background", "word " * 50_000, "attach the rest as a file"),
        ("title", "x" * 151, "limit is 150"),
        ("options", "Only this", "from 2 to 26"),
    ],
    ids=["empty", "oversized", "title", "options"],
)
async def test_a_mistake_is_shown_beside_its_field(ward, field, value, message):
    shown = await ward.submit_case(**{"background": "A cough", field: value})

    assert message in shown.errors[field]
    assert not ward.chat.posts(WARD)


async def test_what_only_the_title_says_reaches_the_panel_and_the_rules(ward):
    ward.model.script["Decision"] = {"plan": "Give amoxicillin 500 mg."}
    thread = await ward.open_case(title="Mrs Quarrington, allergic to penicillin")

    assert all("Mrs [NAME 1], allergic to penicillin" in p for p in ward.model.prompts())
    assert "Held for your decision" in thread.reply.text


async def test_help_and_list(ward):
    await ward.open_case(title="Here")
    await ward.open_case(title="Elsewhere", channel=CLINIC)

    assert "new-case" in (await ward.chat.command(DR_OKAFOR, WARD, "help")).text
    listed = (await ward.chat.command(DR_OKAFOR, WARD, "list")).text
    assert "Case 1 · Here" in listed and "Agreed" in listed
    assert "Elsewhere" not in listed


async def test_a_person_past_their_rate_is_told_when_to_try_again(ward):
    await ward.start(limits={"person_cases_per_hour": 1})
    await ward.open_case()

    assert "Try again in" in (await ward.submit_case("Another cough")).errors["background"]


async def test_a_long_reply_arrives_whole_and_in_order(ward):
    steps = [f"{n + 1}. Step {n}: recheck the über-long chart." for n in range(3000)]
    ward.model.script["Decision"] = {"plan": "\n".join(steps)}
    thread = await ward.open_case()

    parts = thread.by("Safety reviewer")
    assert len(parts) > 1
    assert [row for part in parts for row in part.text.splitlines() if "Step " in row] == steps
    assert [bool(part.buttons) for part in parts] == [False] * (len(parts) - 1) + [True]


@given(st.lists(st.text(min_size=1, max_size=300), max_size=40), st.integers(40, 500))
def test_splitting_a_card_loses_nothing_and_fits(texts, room):
    parts = split(Card(sections=tuple(Section("", text) for text in texts)), room)

    assert "".join(s.text for part in parts for s in part.sections) == "".join(texts)
    assert all(sum(len(s.text.encode()) for s in part.sections) <= room for part in parts)


@given(st.text("AB.)? \nxyz", max_size=60))
def test_reading_a_typed_case_loses_no_word(text):
    read = read_referral(text)
    kept = "".join([read.background, read.question, *read.options])

    assert [c for c in kept if c in "xyz"] == [c for c in text if c in "xyz"]


def test_a_closing_line_of_several_questions_is_all_the_question():
    asked = "Which antibiotic? Doses please. And for how long?"
    read = read_referral(f"70M with a cough. Febrile.\n\n{asked}")

    assert (read.background, read.question) == ("70M with a cough. Febrile.", asked)


@pytest.mark.parametrize(
    ("closing", "options"),
    [
        ("A. One\nB. Two", ("One", "Two")),
        ("(a) One\r\n\r\n(b) Two\r\n", ("One", "Two")),
        ("A) One\nB) Two", ("One", "Two")),
        ("A: patent\nB: RR 30", ()),
        ("E. coli grew\nC. difficile was negative", ()),
    ],
)
def test_closing_lines_are_options_only_when_lettered_from_a(closing, options):
    assert read_referral(f"A cough. Which?\n{closing}").options == options
