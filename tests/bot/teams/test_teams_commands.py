"""Mentions, forms and dialogs, and that what is for one person reaches no other."""

import asyncio

import pytest

from mdt.bot.card import Button, Card, Field, Form, note
from mdt.bot.handlers import messages, routes
from tests.standins.chat import CLINIC, DR_LIND, DR_OKAFOR, GUEST, WARD
from tests.standins.teams_cards import LARGEST_MESSAGE, inputs, size
from tests.ward import PNEUMONIA, answering


@pytest.mark.parametrize(
    ("typed", "background"),
    [
        ("new-case A cough.", "A cough."),
        ("New onset of a cough.", "New onset of a cough."),
        ("list of drugs is unknown.", "list of drugs is unknown."),
    ],
)
async def test_a_mention_outside_a_case_starts_one(teams, typed, background):
    form = await teams.chat.mention(DR_OKAFOR, WARD, typed)
    assert form.fields["background"] == background
    assert not teams.chat.posts(WARD)

    await teams.chat.submit(DR_OKAFOR, form, {})
    await teams.settle()
    assert "Agreed" in teams.chat.posts(WARD)[0].text


async def test_talk_outside_a_case_is_left_alone(teams):
    await teams.chat.say(DR_OKAFOR, WARD, None, "Mrs Quarrington is in bed 4")

    assert not teams.chat.api.private and not teams.chat.posts(WARD)
    assert not any(b"Quarrington" in f.read_bytes() for f in teams.folder.rglob("*") if f.is_file())


async def test_an_emergency_is_named_before_the_form_is_sent_and_to_a_guest(teams):
    for person in (DR_OKAFOR, GUEST):
        assert "may be an emergency" in (await teams.chat.mention(person, WARD, "BP 60/30")).text
    assert "may be an emergency" in (await teams.chat.chat(DR_LIND, "BP 60/30")).text


async def test_a_new_case_or_a_private_word_in_a_thread_is_no_fact_of_that_case(teams):
    thread = await teams.open_case()
    form = await teams.chat.mention(DR_OKAFOR, WARD, "new-case A trombonist.", thread.root)
    aside = await teams.chat.command(DR_OKAFOR, WARD, "She plays the tuba", thread.root)
    await teams.start()
    await teams.settle()

    assert form.fields["background"] == "A trombonist."
    assert "You typed\nShe plays the tuba" in aside.text
    assert not (await teams.app.log.load(thread.number)).messages


async def test_a_mistake_is_shown_beside_its_field_and_nothing_typed_is_lost(teams):
    typed = {"background": PNEUMONIA, "options": "Only this", "protocol": "report"}
    shown = await teams.submit_case(**typed)
    assert "from 2 to 26" in shown.errors["options"]
    assert typed.items() <= shown.fields.items()

    assert not (await teams.chat.submit(DR_OKAFOR, shown, {"options": ""})).errors
    await teams.settle()
    assert "Signed report" in teams.chat.posts(WARD)[0].text


async def test_a_form_sent_twice_opens_one_case(teams):
    form = await teams.chat.command(DR_OKAFOR, WARD, f"new-case {PNEUMONIA}")
    await asyncio.gather(*(teams.chat.submit(DR_OKAFOR, form, {}) for _ in range(3)))
    await teams.settle()

    assert len(teams.chat.posts(WARD)) == 1


async def test_forms_refusals_and_more_leave_the_channel_as_it_was(teams):
    thread = await teams.open_case()
    before = repr(teams.chat.api.messages[WARD])
    shown = [
        *[await thread.press(label) for label in ("More", "Vote", "Sign", "❌ Incorrect")],
        *[await thread.press(label, by=GUEST) for label in ("Sign", "✅ Correct")],
        *[await teams.chat.command(DR_OKAFOR, WARD, text) for text in ("new-case", "list", "?")],
    ]
    await teams.settle()

    assert all(each.text for each in shown)
    assert repr(teams.chat.api.messages[WARD]) == before


async def test_where_a_targeted_message_is_refused_the_form_comes_by_private_chat(teams):
    teams.chat.api.faults["post"] = [400]
    thread = await teams.open_case()

    assert [where for _, where, _ in teams.chat.api.private] == [f"a:{DR_OKAFOR.id}"]
    assert thread.replies


async def test_text_too_long_for_a_form_comes_back_whole_with_the_reason(teams):
    shown = await teams.chat.command(DR_OKAFOR, WARD, "new-case " + "cough " * 7000)

    assert "too long for Teams" in shown.text
    assert shown.text.count("cough") == 7000


async def test_a_position_that_looks_like_markdown_is_not_put_in_a_choice(teams):
    answer = "CrCl ~13 ~ [see](http://host.example)"
    teams.model.script["Opinion"] = answering(rest=answer)
    thread = await teams.open_case()
    form = await thread.press("Vote")

    titles = [choice["title"] for choice in inputs(form.view["card"])["position"]["choices"]]
    assert titles == ["No. 1, above", "My own position"]
    assert f"No. 1: {(await teams.app.log.load(1)).reply.answer}" in form.text


async def test_the_private_chat_lists_ones_cases_from_channels_one_is_still_in(teams):
    await teams.open_case(title="On the ward")
    await teams.open_case(title="In clinic", channel=CLINIC)
    teams.chat.api.channels[CLINIC]["members"].remove(DR_OKAFOR.id)
    await teams.start()

    home = await teams.chat.home(DR_OKAFOR)
    assert "On the ward" in home and "In clinic" not in home
    assert "On the ward" not in await teams.chat.home(DR_LIND)


async def test_thumbs_count_in_any_skin_tone_and_other_reactions_do_not(teams):
    thread = await teams.open_case()
    await thread.react("heart")
    await thread.react("✅", by=GUEST)
    assert not thread.by("Chain-of-thought reviewer")
    assert "clinicians can" in teams.chat.told(GUEST)

    await thread.react("yes-tone4")
    assert "Dr Okafor: ✅ correct" in thread.posts[-1].text
    await thread.react("yes-tone4", added=False)
    assert "Withdrawn" in thread.posts[-1].text


@pytest.fixture
def presses(monkeypatch):
    """Adds a command, a dialog and a button that each answer with a card that has buttons."""
    seen = []

    async def offer(bot, press):
        seen.append(press)
        return Card("Offer", buttons=tuple(Button(f"No. {n}", "offer", str(n)) for n in range(7)))

    monkeypatch.setitem(routes.COMMANDS, "offer", offer)
    for action in ("offer", "more"):
        monkeypatch.setitem(routes.ACTIONS, action, offer)
    return seen


async def test_a_button_names_its_post_and_one_in_a_dialog_names_none(teams, presses):
    thread = await teams.open_case()
    post = next(post for post in thread.posts if "More" in post.buttons)
    dialog = await teams.chat.press(DR_OKAFOR, post, "More")
    await teams.chat.press(DR_OKAFOR, await teams.chat.press(DR_OKAFOR, dialog, "No. 1"), "No. 6")

    assert [press.post for press in presses] == [post.id, None, None]
    assert [press.value for press in presses[1:]] == ["1", "6"]


@pytest.mark.parametrize("faults", [[], [400]], ids=["in place", "in the private chat"])
async def test_a_private_cards_buttons_act_in_its_channel(teams, presses, faults):
    teams.chat.api.faults["post"] = list(faults)
    shown = await teams.chat.mention(DR_OKAFOR, CLINIC, "offer")
    again = await teams.chat.press(DR_OKAFOR, shown, "No. 2")
    await teams.chat.press(DR_OKAFOR, again, "No. 3")

    assert [(p.value, p.post, p.caller.place.channel) for p in presses[1:]] == [
        ("2", None, CLINIC),
        ("3", None, CLINIC),
    ]


async def test_a_card_in_answer_to_a_reply_is_shown_to_its_writer_alone(
    teams, presses, monkeypatch
):
    thread, heard = await teams.open_case(), []

    async def answer(bot, writer, case_id, message):
        await writer
        heard.append(message)
        return Card("Kept", buttons=(Button("Go on", "offer", "1"),))

    monkeypatch.setattr(messages, "on_message_from", answer)
    id = await thread.say("Sodium 131", by=DR_LIND)
    await thread.edit(id, "Sodium 132")
    await teams.chat.press(DR_LIND, teams.chat.offered(DR_LIND), "Go on")

    assert [press.caller.person.id for press in presses] == [DR_LIND.id]
    assert "Kept" not in thread.text
    assert [m.written.timestamp() for m in heard] == [pytest.approx(int(id) / 1000, abs=0.5)] * 2


@pytest.mark.parametrize("said", ["pause", "resume", "list her drugs", "offer her a scan"])
async def test_in_a_thread_words_that_begin_like_a_command_are_for_the_case(
    teams, presses, monkeypatch, said
):
    thread, heard = await teams.open_case(), []

    async def hear(bot, writer, case_id, message):
        await writer
        heard.append(message.text)

    monkeypatch.setattr(messages, "on_message_from", hear)
    await thread.say(f"@MDT {said}")
    assert heard == [said]


async def test_a_form_of_25_wordy_fields_fits_in_a_message_and_comes_back(teams, monkeypatch):
    choices = {"keep": "Keep it held", "release": "Release it", "other": "Something else"}
    label, hint = "A step of the plan " * 4, "Why the rules held this step. " * 8
    fields = tuple(
        Field(f"f{n}", label, "choice", False, "keep", hint, choices)
        if n % 2
        else Field(f"f{n}", label, "text", True, "Give it with food. " * 10, hint)
        for n in range(25)
    )

    async def long_form(bot, press):
        if press.values is None:
            return Form("Sign", "long", "1", fields, "Sign", "The advice. " * 150)
        return note(f"{sum(map(bool, press.values.values()))} answers")

    monkeypatch.setitem(routes.COMMANDS, "long", long_form)
    monkeypatch.setitem(routes.ACTIONS, "long", long_form)
    form = await teams.chat.command(DR_OKAFOR, WARD, "long")

    assert size(form.view["card"]) < LARGEST_MESSAGE
    assert (await teams.chat.submit(DR_OKAFOR, form, {})).text == "25 answers"
