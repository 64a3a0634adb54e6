"""Files go to and from the bot by private chat. One left in a channel is named as unread."""

import asyncio
import io
import time

import docx
import pytest
from aiohttp import web
from PIL import Image

from mdt.bot.teams import files
from tests.standins.chat import ADMIN, DR_LIND, DR_OKAFOR, WARD
from tests.standins.loopback import on_loopback
from tests.standins.teams import instant
from tests.standins.teams_cards import inputs
from tests.standins.teams_chat import FILE
from tests.ward import PNEUMONIA, until

ECHO = {"echo.txt": b"Ejection fraction 30%"}
IN_THE_CHANNEL = [{"contentType": "reference", "name": "letter.pdf"}]


def offered(form):
    box = inputs(form.view["card"]).get("files", {"choices": []})
    return {choice["title"]: choice["value"] for choice in box["choices"]}


async def test_only_a_ticked_file_joins_a_case_and_only_its_sender_is_offered_it(teams):
    chat = teams.chat
    await chat.chat(DR_OKAFOR, files=ECHO | {"other.txt": b"Another patient's potassium"})
    assert not offered(await chat.command(DR_LIND, WARD, "new-case"))

    form = await chat.command(DR_OKAFOR, WARD, f"new-case {PNEUMONIA}")
    assert form.fields["files"] == ""
    await chat.submit(DR_OKAFOR, form, {"files": offered(form)["echo.txt"]})
    await teams.settle()

    assert all("fraction 30%" in p and "potassium" not in p for p in teams.model.prompts("Opinion"))
    assert list(offered(await chat.command(DR_OKAFOR, WARD, "new-case"))) == ["other.txt"]


async def test_attach_adds_a_file_and_deleting_that_message_withdraws_it(teams):
    thread = await teams.open_case()
    assert (
        "No file of yours"
        in (await teams.chat.mention(DR_OKAFOR, WARD, "attach", thread.root)).text
    )

    message = await thread.say("", files=ECHO)
    await teams.settle()
    await thread.press("Reconsider")
    await teams.settle()
    assert "fraction 30%" in teams.model.prompts("Opinion")[-1]

    await thread.delete(message)
    await thread.say("@MDT reconsider")
    await teams.settle()
    assert "fraction 30%" not in teams.model.prompts("Opinion")[-1]


async def test_a_file_that_no_longer_waits_is_a_mistake_and_not_left_out(teams):
    await teams.chat.chat(DR_OKAFOR, files=ECHO)
    form, other = [await teams.chat.command(DR_OKAFOR, WARD, "new-case A cough") for _ in "ab"]
    await teams.chat.submit(DR_OKAFOR, other, {"files": offered(other)["echo.txt"]})
    await teams.settle()
    shown = await teams.chat.submit(DR_OKAFOR, form, {"files": offered(form)["echo.txt"]})

    assert "send it again" in shown.errors["files"]
    assert len(teams.chat.posts(WARD)) == 1


@pytest.mark.parametrize("faults", [[], [429], [404]], ids=["at once", "busy", "lagging"])
async def test_a_file_in_the_channel_is_named_as_not_read_with_what_to_do(teams, faults):
    thread, chat = await teams.open_case(), teams.chat
    chat.api.faults["reply"] = list(faults)
    await chat.deliver(chat.write(DR_OKAFOR, WARD, thread.root, "See this", False, IN_THE_CHANNEL))
    await thread.say("@MDT reconsider")
    await teams.settle()
    await teams.start()

    assert chat.told(DR_OKAFOR).count("Not read: letter.pdf") == 1
    assert "letter.pdf was not read" in thread.text and "private chat" in thread.text
    assert "Files not read\nletter.pdf" in thread.reply.text


@pytest.mark.parametrize(("status", "age"), [(403, 0), (503, 3600)])
async def test_without_graph_an_empty_message_is_still_taken_for_a_file(teams, status, age):
    thread, chat = await teams.open_case(), teams.chat
    chat.api.faults["reply"] = [status]
    reply = chat.write(DR_OKAFOR, WARD, thread.root, "", False, IN_THE_CHANNEL)
    await chat.deliver(reply | {"timestamp": instant(time.time() - age)})

    assert "Not read: An attachment" in chat.told(DR_OKAFOR)


@pytest.mark.parametrize("faults", [[], [403]], ids=["at once", "refused while it is new"])
async def test_a_picture_pasted_into_a_reply_is_fetched(teams, faults):
    await teams.start(images=True)
    teams.chat.api.faults["download"] = list(faults)
    thread, chat = await teams.open_case(), teams.chat
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    chat.api.files["film"] = picture.getvalue()
    reply = chat.write(DR_OKAFOR, WARD, thread.root, "reconsider <img>", mention=True)
    url = f"{chat.api.service_url}v3/attachments/film"
    reply["attachments"].append({"contentType": "image/*", "contentUrl": url})
    await chat.deliver(reply)
    await teams.settle()

    assert "data:image/" in str(teams.model.asked("Opinion")[-1].body)


@pytest.mark.parametrize(
    ("faults", "said"), [([503], "was read"), ([404], "Send it again"), ([403], "Send it again")]
)
async def test_a_download_is_tried_again_or_reported(teams, faults, said):
    teams.chat.api.faults["download"] = list(faults)
    assert said in (await teams.open_case(files=ECHO)).text


async def test_no_file_is_fetched_from_or_sent_to_a_host_that_is_not_microsofts(teams):
    chat, calls = teams.chat, []

    async def listen(request):
        calls.append(request)
        return web.Response()

    async with on_loopback(web.route("*", "/file", listen)) as stranger:
        file = {
            "contentType": FILE,
            "name": "x.txt",
            "content": {"downloadUrl": f"{stranger}/file"},
        }
        await chat.deliver(chat.activity(DR_OKAFOR, attachments=[file]))
        thread = await teams.open_case(files=ECHO)
        await thread.press("Record (Word)")
        await chat.accept_file(DR_OKAFOR, uploadUrl=f"{stranger}/file")

    assert "x.txt was not read" in thread.text
    assert not calls


async def test_the_word_record_goes_to_whoever_asks_while_they_are_in_the_channel(teams):
    thread = await teams.open_case()
    await thread.press("Record (Word)", by=DR_LIND)
    record = docx.Document(io.BytesIO(await teams.chat.accept_file(DR_LIND)))
    assert any(PNEUMONIA in paragraph.text for paragraph in record.paragraphs)

    teams.chat.api.channels[WARD]["members"].remove(DR_LIND.id)
    await teams.start()
    assert await teams.chat.accept_file(DR_LIND) is None
    assert "clinicians can" in teams.chat.told(DR_LIND)


def on_disk(ward, words):
    return [
        file for file in ward.folder.rglob("*") if file.is_file() and words in file.read_bytes()
    ]


async def test_a_file_waits_through_a_restart_in_private_and_goes_with_its_case(teams):
    await teams.chat.chat(DR_OKAFOR, files={"Quarrington.txt": b"Ejection fraction 30%"})
    await teams.start()
    kept = on_disk(teams, b"Quarrington")
    assert kept and not any(file.stat().st_mode & 0o077 for file in kept)
    assert not on_disk(teams, b"Ejection")

    form = await teams.chat.command(DR_OKAFOR, WARD, f"new-case {PNEUMONIA}")
    await teams.chat.submit(DR_OKAFOR, form, {"files": offered(form)["Quarrington.txt"]})
    await teams.settle()
    assert "fraction 30%" in teams.model.prompts("Opinion")[-1]

    form = await teams.chat.command(ADMIN, WARD, "erase 1")
    await teams.chat.submit(ADMIN, form, dict.fromkeys(form.fields, "1"))
    await teams.settle()
    await teams.stop()
    assert not on_disk(teams, b"Quarrington") and not on_disk(teams, b"tempauth")


async def test_a_file_that_nobody_ticks_is_forgotten_unasked(teams, monkeypatch):
    monkeypatch.setattr(files, "WAITING_SECONDS", 0.5)
    monkeypatch.setattr(files, "SWEEP_SECONDS", 0.05)
    await teams.start()
    await teams.chat.chat(DR_OKAFOR, files={"Quarrington.txt": b"Sodium 131"})
    assert on_disk(teams, b"Quarrington")

    async with asyncio.timeout(30):
        while await teams.app.bot.digests.site_state.get(files.TRAY):
            await asyncio.sleep(0.05)
    assert await teams.app.database.scrub()
    assert not on_disk(teams, b"Quarrington")


async def test_a_download_that_a_restart_cuts_short_is_made_again(teams):
    teams.chat.api.faults["download"] = [503] * 100
    thread = await teams.open_case(files=ECHO, settle=False)
    await until(lambda: teams.chat.api.calls("download"))
    await teams.stop()
    teams.chat.api.faults.clear()
    await teams.start()
    await until(lambda: thread.replies)

    assert "fraction 30%" in teams.model.prompts("Opinion")[-1]
