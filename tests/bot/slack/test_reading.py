"""A message is read as its writer saw it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdt.bot.slack.inbound import read_message
from mdt.case.events import Upload
from mdt.case.values import Place, Problem
from tests.standins.chat import DR_OKAFOR, WARD
from tests.standins.slack import BOT
from tests.standins.slack_chat import rich_text

PLACE = Place(platform="slack", channel=WARD)
MENTION = {"type": "user", "user_id": BOT}


def run(text, *styles):
    return {"type": "text", "text": text, "style": dict.fromkeys(styles, True)}


def section(*runs):
    return {"type": "rich_text_section", "elements": [*runs]}


def listing(*items, style="ordered", **more):
    elements = [section(run(item)) for item in items]
    return {"type": "rich_text_list", "style": style, "elements": elements, **more}


def block(*parts):
    return {"type": "rich_text", "elements": [*parts]}


def pasted(*rows, kind="table"):
    cells = [[{"type": "raw_text", "text": c} if type(c) is str else c for c in r] for r in rows]
    return [{"fallback": "[no preview available]", "blocks": [{"type": kind, "rows": cells}]}]


def clip(content, has_more=False):
    preview = {"content": content, "has_more": has_more}
    return {"subtype": "slack_audio", "transcription": {"status": "complete", "preview": preview}}


def read(**message):
    return read_message({"ts": "1.0", **message}, BOT)


async def write(thread, **fields):
    chat = thread.ward.chat
    written = chat.api.add_message(WARD, user=DR_OKAFOR.id, thread_ts=thread.root, **fields)
    await chat.event(written | {"channel": WARD})
    await thread.settle()
    return written


async def change(thread, written, **fields):
    chat, before = thread.ward.chat, dict(written)
    written |= fields
    event = {"type": "message", "subtype": "message_changed", "ts": chat.api.stamp()}
    await chat.event(event | {"channel": WARD, "previous_message": before, "message": written})
    await thread.settle()


async def versions(thread):
    case = await thread.ward.app.log.load(thread.number)
    return [event for event in case.log if event.kind == "said"]


@pytest.mark.parametrize(
    ("parts", "text"),
    [
        ([section(run("K "), run("7", "italic"), run(".2", "bold", "code"))], "K 7.2"),
        ([section(run("K "), run("7.2 ", "strike"), run("4.2"))], "K [struck out: 7.2] 4.2"),
        ([section(run("K ", "strike"), run("7.2", "strike", "bold"))], "[struck out: K 7.2]"),
        ([section(run("a] b\nc", "strike"))], "[struck out: a) b]\n[struck out: c]"),
        ([section(run("Na <130 &amp; ~5 _x_ <@UMDT>"))], "Na <130 &amp; ~5 _x_ <@UMDT>"),
        ([section(run("Answers:\n")), listing("No", "Yes")], "Answers:\n1. No\n2. Yes"),
        (
            [listing("A"), listing("B", indent=1), listing("C", offset=1)],
            "1. A\n  a. B\n2. C",
        ),
        ([listing("Aspirin", style="bullet")], "• Aspirin"),
        ([{"type": "rich_text_quote", "elements": [run("7.2")]}], "7.2"),
        ([section({"type": "link", "url": "tel:1201300", "text": "120-1300"})], "120-1300"),
        ([section({"type": "emoji", "name": "arrow_up", "unicode": "2b06-fe0f"})], "⬆️"),
        ([section({"type": "user", "user_id": "ULIND"}, run(" agrees"))], "@colleague agrees"),
    ],
)
def test_blocks_are_read_and_their_markup_is_not(parts, text):
    message = read(text="*markup*", blocks=[block(*parts)])

    assert (message.text, message.mention) == (text, False)


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("K _7.2_, BP `70/40`, *_Na 118_*", "K 7.2, BP 70/40, Na 118"),
        ("K ~7.2~ 4.2", "K [struck out: 7.2] 4.2"),
        ("CrCl ~13, weight ~48, ~5-~6 days", None),
        ("WBC 12*10^9, 2*3*4, a_b_c, * one * two", None),
    ],
)
def test_a_message_without_blocks_loses_only_its_styles(markup, text):
    assert read(text=markup).text == (text or markup)


@pytest.mark.parametrize("kind", ["table", "data_table"])
def test_a_table_keeps_its_cells_and_their_lines_apart(kind):
    rows = (
        ["Potassium", {"type": "raw_number", "value": 7.2}],
        ["Blasts", {"type": "raw_number", "value": 0}],
        ["Creatinine", block(section(run("88")), section(run("142")))],
        ["Sodium", block(section(run("118", "strike"), run(" 138")))],
        ["CRP", None, "<5"],
    )

    assert read(attachments=pasted(*rows, kind=kind)).text.splitlines() == [
        "Potassium | 7.2",
        "Blasts | 0",
        "Creatinine | 88; 142",
        "Sodium | [struck out: 118] 138",
        "CRP |  | <5",
    ]


def test_a_table_in_a_forwarded_message_is_not_read():
    [forwarded] = pasted(["Potassium", "7.2"])

    assert read(text="See", attachments=[forwarded | {"is_share": True}]).text == "See"


@given(st.lists(st.tuples(st.text(), st.sampled_from(["bold", "italic", "code"]))))
def test_whatever_is_typed_in_whatever_style_is_read_as_typed(runs):
    message = read(blocks=[rich_text(*(run(*each) for each in runs))])

    assert message.text == "".join(text for text, _ in runs).strip()


@given(st.text("*_~` <>|@&;a1\n", max_size=200))
def test_no_markup_loses_a_digit(text):
    assert read(text=text.replace("<", "&lt;")).text.count("1") == text.count("1")


async def test_an_italic_result_raises_an_alert_and_an_italic_number_is_masked(slack):
    thread = await slack.open_case()
    runs = MENTION, run(" MRN "), run("4839201", "italic"), run(", K "), run("7.2", "italic")
    await write(thread, text="<@UMDT> MRN _4839201_, K _7.2_", blocks=[rich_text(*runs)])
    await thread.say("@MDT reconsider")
    await thread.settle()

    assert "may be an emergency" in thread.text
    assert "K 7.2" in slack.model.prompts("Opinion")[-1]
    assert "4839201" not in "".join(slack.model.prompts())


async def test_a_struck_out_result_raises_no_alert(slack):
    thread = await slack.open_case()
    runs = run("Wrong patient. " * 200 + "K 7.2", "strike"), run(" K 4.2 on the repeat")
    await write(thread, text="K ~7.2~ 4.2 on the repeat", blocks=[rich_text(*runs)])

    assert len(await versions(thread)) == 1
    assert "may be an emergency" not in thread.text


async def test_an_edited_cell_counts(slack):
    thread = await slack.open_case()
    written = await write(thread, text="bloods", attachments=pasted(["Potassium", "4.2"]))
    edited = {"ts": slack.chat.api.stamp()}
    await change(thread, written, attachments=pasted(["Potassium", "7.2"]), edited=edited)

    assert "may be an emergency" in thread.text


async def test_a_voice_clip_is_read_from_its_transcript(slack):
    thread = await slack.open_case()
    file = slack.chat.api.add_file("audio.m4a", b"\0", **clip("She is unresponsive, BP 70/40."))
    await write(thread, files=[file], subtype="file_share")

    assert "may be an emergency" in thread.text and "was not read" not in thread.text


async def test_a_transcript_that_comes_later_is_fetched_whole_and_is_no_edit(slack):
    api, thread = slack.chat.api, await slack.open_case()
    cues = (
        b"WEBVTT\n\n00:00.000 --> 00:02.000\n- She is on\n\n00:02.000 --> 00:04.000\n- warfarin.\n"
    )
    whole = clip("She is on", has_more=True) | {"vtt": api.add_file("t.vtt", cues)["url_private"]}
    file = api.add_file("audio.m4a", b"\0", **whole)
    written = await write(thread, files=[file | {"transcription": {"status": "processing"}}])
    await change(thread, written, files=[file])
    await slack.start()
    await thread.say("@MDT reconsider")
    await thread.settle()

    assert "She is on\nwarfarin." in slack.model.prompts("Opinion")[-1]
    assert [said.message for said in await versions(thread)].count(written["ts"]) == 1


async def test_a_clip_with_no_transcript_says_so(slack):
    file = slack.chat.api.add_file("audio.m4a", b"\0", subtype="slack_audio")
    with pytest.raises(Problem, match="Type what it says"):
        await slack.app.channels["slack"].download(PLACE, Upload(name="a", ref=file["id"]))


async def test_a_canvas_reaches_the_panel_as_text(slack):
    thread = await slack.open_case()
    page = b'<div class="quip-canvas-content"><h1>Notes</h1><p id="x">On <b>warfarin</b></p></div>'
    file = slack.chat.api.add_file("Ward_notes", page, title="Ward notes", filetype="quip")
    await write(thread, files=[file], subtype="file_share")
    await thread.say("@MDT reconsider")
    await thread.settle()

    assert "On warfarin" in slack.model.prompts("Opinion")[-1]
    assert "quip-canvas" not in slack.model.prompts("Opinion")[-1]


@pytest.mark.parametrize("faults", [[], [500]], ids=["described", "not described"])
async def test_a_file_that_came_as_an_id_is_read_and_is_no_edit_later(slack, faults):
    api, thread = slack.chat.api, await slack.open_case()
    file, faults = api.add_file("letter.txt", b"Known glioblastoma."), list(faults)
    api.fault = lambda method, _: faults.pop() if faults and method == "files.info" else None
    withheld = {"id": file["id"], "mode": "file_access", "file_access": "check_file_info"}
    written = await write(thread, text="letter", files=[withheld])
    await change(thread, written, files=[file])
    await slack.start()

    assert len(await versions(thread)) == 1
    await thread.say("@MDT reconsider")
    await thread.settle()
    assert "glioblastoma" in slack.model.prompts("Opinion")[-1]


async def test_a_stored_message_that_would_now_be_read_differently_is_no_edit(slack):
    thread = await slack.open_case()
    written = await write(thread, text="CRP 180 :arrow_up:")
    written["blocks"] = [rich_text(run("CRP 180 ⬆️"))]
    await slack.start()

    assert len(await versions(thread)) == 1


async def test_half_an_emoji_is_no_error_wherever_it_comes(slack):
    slack.chat.api.users[DR_OKAFOR.id]["real_name"] = "Dr Okafor \ud83d"
    thread = await slack.open_case("A cough \ud83d and fever.")
    await thread.say("BP 70/40 \udc00 and unresponsive", files={"a\ud83d.txt": b"Notes."})
    slack.chat.online = False
    await thread.say("CRP 180 \ud83d")
    await slack.start()
    await thread.settle()

    assert "may be an emergency" in thread.text
    assert (await versions(thread))[-1].text.raw == "CRP 180 \ufffd"
