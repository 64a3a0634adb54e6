"""Text stays text, coming in as HTML and going out in a card."""

import html
import random
import re
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mdt.bot.card import Card, Section, split
from mdt.bot.teams.cards import ROOM, adaptive, message
from mdt.bot.teams.inbound import Activity, from_activity
from mdt.bot.teams.markup import CELLS, ROWS, STRIKES, Markup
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
        (
            '<ol start="2">\n<li>No</li><li>Yes, since Monday</li></ol>',
            "2. No\n3. Yes, since Monday",
        ),
        (
            '<ol><li><p>No</p><ul><li>5 mg</li></ul></li><li></li><li>Yes</li><li value="7">?</ol>',
            "1. No\n  • 5 mg\n3. Yes\n7. ?",
        ),
        (
            "<table><tr><td>88<br>142</td><td><p>1</p>\n<p>2</p>\n</td></tr></table>",
            "88; 142 | 1; 2",
        ),
        (
            '<table><tr><td rowspan="2">K</td><td>4</td><td>5</td></tr>'
            "<tr><td>6</td><td>7</td></tr>"
            '<tr><td colspan="2">Na</td><td>131</td></tr></table>',
            "K | 4 | 5\n| 6 | 7\nNa | | 131",
        ),
        (
            'K<span style="text-decoration:line-through"> 7<span>.</span>2 </span>4',
            "K [struck out: 7.2] 4",
        ),
        ("<s><b>K</b> <i>7.2</i></s> 4.2", "[struck out: K 7.2] 4.2"),
        ("<s>[K] 7.2<br>Na 118</s>", "[struck out: (K) 7.2]\n[struck out: Na 118]"),
        ("K <i>7.2</i>, MRN <b>123</b><u>4567</u>", "K 7.2, MRN 1234567"),
        ("<![if K]> 7", "<![if K]> 7"),
        ("<!-- layout -->Hb <normal <b>and</b> <a falling", "Hb <normal and <a falling"),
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

    assert "7.9" not in str((await teams.app.log.load(thread.number)).posted())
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


async def test_an_emoji_is_no_picture(teams):
    thread, chat = await teams.open_case(), teams.chat
    url = "https://statics.teams.cdn.office.net/emoticons/yes/default/20_f.png"
    emoji = f'<img itemscope="" itemtype="http://schema.skype.com/Emoji" src="{url}" alt="👍">'
    reply = chat.write(DR_OKAFOR, WARD, thread.root, f"<p>Sodium 131 <span>{emoji}</span></p>")
    reply["attachments"].insert(0, {"contentType": "image/*", "contentUrl": url})
    await chat.deliver(reply)

    said = (await teams.app.log.load(thread.number)).posted()[reply["id"]]
    assert (said.text.raw, said.uploads) == ("Sodium 131 👍", ())


TAGS = sorted({*ROWS, *CELLS, *STRIKES, "br", "sup", "b", "span"})
HIDING = ["at", "blockquote", "emoji", "img", "script", "style", "textarea"]
ATTRIBUTES = [
    *("", "", "", " start=-1", ' value="²"', " colspan=999999", " rowspan=0", " rowspan=9"),
    *(' style="text-decoration:line-through"', f" start={'9' * 5000}", ' alt="&#1;"', " alt"),
]
DEBRIS = [
    *("<", ">", "</", "<!", "<![", "<![x[", "<!--", "-->", "<?", "&", "&#", "&#x", "&#xD800;", '"'),
    *(
        f"&#{'9' * 5000};",
        "\0",
        "\1",
        "<\1![",
        "&#1;",
        "&#2;",
        "\x85",
        "\u2028",
        " itemtype=/Reply",
    ),
]


def soup(chance, tags, debris=()):
    """Returns badly nested HTML, and the numbered words in it."""
    pieces, words = [], []
    for n in range(chance.randrange(60)):
        tag = chance.choice(tags)
        options = [f"<{tag}{chance.choice(ATTRIBUTES)}>", f"</{tag}>", f"w{n}x", " ", "\n"]
        pieces.append(piece := chance.choice(options + [chance.choice(debris or [""])] * 2))
        words += re.findall(r"^w\d+x$", piece)
    return "".join(pieces), words


def test_no_html_crashes_the_reader_or_leaves_its_marks_in_the_text():
    chance = random.Random(1)
    for _ in range(1500):
        markup, _ = soup(chance, TAGS + HIDING, DEBRIS)
        assert not re.search("[\0-\3\ud800-\udfff]", Markup(markup, [0]).text), markup


def test_however_tags_are_nested_every_word_is_read_once_and_in_order():
    chance = random.Random(2)
    for _ in range(1500):
        markup, words = soup(chance, TAGS)
        text = Markup(markup, []).text
        assert re.findall(r"w\d+x", text) == words, markup
        assert all(row.count("[") == row.count("]") for row in text.splitlines()), markup


async def test_a_struck_out_value_raises_no_alert_however_long_the_strike(teams):
    thread, chat = await teams.open_case(), teams.chat
    for struck in ("K <s>7.2</s> 4.2", f"<s>{'Wrong patient. ' * 200}K 7.2 mmol/L</s>"):
        await chat.deliver(chat.write(DR_OKAFOR, WARD, thread.root, struck))
    await teams.settle()
    assert "may be an emergency" not in thread.text

    await chat.deliver(chat.write(DR_OKAFOR, WARD, thread.root, "K <s>4.2</s> <i>7.2</i>"))
    await teams.settle()
    assert "may be an emergency" in thread.text


@pytest.mark.parametrize("card", [Card("⚠️ Look"), Card("Case 1", banners=("⚠️ Look",))])
def test_a_card_is_drawn_on_red_if_it_is_a_warning_whatever_its_emoji(card):
    def on_red(card):
        return words([n for n in adaptive(card)["body"] if n.get("style") == "attention"])

    assert (on_red(card), on_red(replace(card, warning=True))) == ("", "⚠️ Look")
