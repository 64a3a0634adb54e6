"""Text stays text, coming in as HTML and going out in a card."""

import html

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mdt.bot.card import Card, Section, split
from mdt.bot.teams.cards import ROOM, adaptive, message
from mdt.bot.teams.inbound import Activity, from_activity
from mdt.bot.teams.markup import Markup
from tests.standins.block_kit import nodes
from tests.standins.chat import DR_OKAFOR, WARD
from tests.standins.teams_cards import LARGEST_MESSAGE, card_of, check, size, words

QUOTE = (
    '<blockquote itemtype="http://schema.skype.com/{}"><blockquote>K 7.9</blockquote>!</blockquote>'
)


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>K &lt;3 &amp; Na&nbsp;118</p>\n<p>Next<br>line</p>", "K <3 & Na 118\nNext\nline"),
        ("WCC 14 x10<sup>9</sup>/L, SpO<sub>2</sub> 91", "WCC 14 x10^9/L, SpO2 91"),
        ("K <s>7.2</s> 4.2", "K [struck out: 7.2] 4.2"),
        ("<b>no</b>\n<b>rash</b>", "no rash"),
        ("<ul>\n<li>Warfarin</li>\n<li>Digoxin</li>\n</ul>", "• Warfarin\n• Digoxin"),
        (
            "<table>\n<tr><th>Test</th><th>Mon</th><th>Tue</th></tr>\n"
            "<tr>\n<td><p>Na</p></td>\n<td></td><td><p>131</p></td></tr></table>Done",
            "Test | Mon | Tue\nNa | | 131\nDone",
        ),
        ('<at id="1">Anna Lind</at> says <at id="0">MDT</at>: stop', "@colleague says stop"),
        ('Better <emoji alt="🙂"></emoji>', "Better 🙂"),
        (QUOTE.format("Reply") + "<p>Not her</p>", "Not her"),
    ],
)
def test_a_rich_message_keeps_its_meaning(markup, text):
    assert Markup(markup, [0]).text == text


@given(st.lists(st.text("ab<>&;/'\" 3", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_whatever_is_typed_is_read_back(rows):
    assert Markup("".join(f"<p>{html.escape(row)}</p>" for row in rows), []).text == "\n".join(rows)


def test_a_message_with_no_html_is_not_taken_for_html():
    mention = {"type": "mention", "mentioned": {"id": "bot"}}
    activity = Activity.model_validate(
        {"type": "message", "channelId": "msteams", "serviceUrl": "", "conversation": {"id": ""}}
        | {"recipient": {"id": "bot"}, "entities": [mention]}
        | {"text": "<at>MDT</at>&nbsp;Hb <normal, CRP >100\nM,C&S &microscopy"}
    )
    assert from_activity(activity).text == "Hb <normal, CRP >100\nM,C&S &microscopy"


async def test_a_forwarded_message_is_not_read_and_its_sender_is_told(teams):
    thread, chat = await teams.open_case(), teams.chat
    await chat.deliver(chat.write(DR_OKAFOR, WARD, thread.root, QUOTE.format("Forward") + "See"))

    assert "7.9" not in (await teams.app.log.load(thread.number)).raw_text
    assert "Paste its text" in chat.told(DR_OKAFOR)


async def test_a_case_cannot_format_link_or_ping_and_no_notification_quotes_it(teams):
    typed = "CrCl ~13, weight ~48, *no* rash. <at>Everyone</at> [tap](https://host.example)"
    thread = await teams.open_case(typed, title=typed[:40])
    sent = [message["activity"] for message in teams.chat.api.messages[WARD].values()]

    assert typed in thread.posts[0].text
    assert {n["type"] for n in nodes(sent) if "CrCl" in n.get("text", "")} == {"TextRun"}
    assert not any("host.example" in node.get("url", "") for node in nodes(sent))
    assert {id for post in thread.posts for id in post.mentions} <= {DR_OKAFOR.id}
    assert all(a["summary"].startswith("Case 1") and "CrCl" not in a["summary"] for a in sent)


async def test_each_persona_is_named_pictured_and_marked_as_ai(teams):
    thread = await teams.open_case()
    [post] = thread.by("Pharmacy")
    activity = teams.chat.api.messages[WARD][post.id]["activity"]

    assert words(card_of(activity)["body"][0]).startswith("💊\nPharmacy (AI)\nRound 1")
    assert activity["entities"][0]["additionalType"] == ["AIGeneratedContent"]


def test_a_date_function_is_shown_and_not_run():
    typed = "{{DATE(2027-01-04T06:00:00Z)}} {{{TIME(2027-01-04T06:00:00Z)}}}"
    assert words(check(adaptive(Card(typed)))["body"]).replace("\u2060", "") == typed


@given(
    st.text('a"\\\n\x01é🩺{', min_size=1, max_size=3), st.integers(1, 20_000), st.integers(1, 40)
)
@example('"', 380, 40)
@example("\x01", 20_000, 1)
def test_every_part_of_any_card_is_small_enough_for_teams(unit, length, count):
    section = Section("Head", unit * min(length, 40_000 // count), "https://a.example")
    for part in split(Card("Title", (section,) * count, banners=("⚠️" * 500,)), ROOM):
        assert size(message(part, "1-key")) <= LARGEST_MESSAGE
