"""No message, from a person or a model, breaks what reads it."""

import json
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, note

from mdt.bot.card import Mistake
from mdt.bot.handlers.mentions import intent
from mdt.bot.handlers.referral import read_referral
from mdt.bot.slack.inbound import read_message
from mdt.bot.teams.markup import Markup
from mdt.case import outputs
from mdt.case.values import Problem, Value
from mdt.chart.model import Chart
from mdt.chart.observations import measures
from mdt.llm.call import Call
from mdt.llm.schema import parse, schema
from mdt.meetings.times import in_words, read_moment
from mdt.safety.emergencies.finding import find
from mdt.safety.identifiers import deidentify
from mdt.safety.identifiers.dates import mentions
from mdt.safety.plans import check
from tests.fuzz import mutations
from tests.fuzz.mutations import DICE

NOTES = [
    "Mrs Ann Lee, DOB 02/04/1961, MRN 1234567. 64F, 58 kg. Admitted 3 Jan 2026, seen 5/1 at 09:30.",
    "K 7.1 mmol/L yesterday (was four point two on 28-30 Dec). BP 80/40, HR 130, GCS 8/15, 39.5 °C",
    "Allergies: penicillin (rash), not latex.\nMedicines:\n- Warfarin 5 mg od, stopped 2 days ago",
    "Test | 01/02/26 | 2026-02-03 08:00\nCreatinine (µmol/L) | 88 | 1,240\nNa | 131 | <110",
    "Boy, 18 months, 11.5 kg. Give paracetamol 15 mg/kg = 170 mg q6h, max 1/2 g, for 3-5 days.",
    "No chest pain. Father had an MI in March '19. Am 3.1.26 operiert, the third of May, POD 2.",
]
REFERRAL = "72M, Na 118.\nOn a thiazide. What next?\n\nA. Restrict fluids\n(B) 3% saline\n- C) Wait"
TIMES = ["thu 2pm", "tomorrow, at 8.30", "2027-03-28 01:30", "2027-03-25T14:00:00+01:00"]
TEAMS = (
    '<p><span itemtype="http://schema.skype.com/Mention" itemid="0">MDT</span> K <s>4</s>7.1&nbsp;'
    '10<sup>9</sup><br><emoji alt="x"></emoji></p><ol start="3"><li value="2">a<ul><li>b</li></ul>'
    '</li></ol><table><tr><td rowspan="2" colspan="2">c</td><td><p>d</p></td></tr><tr><td>e</td>'
    '</tr></table><blockquote itemtype="x/Reply">f</blockquote><img src="a"><!-- g -->&#181;'
)
TAGS = ["<s>", "</s>", "<td>", "<li>", "</table>", "<at>", "<![", "<!", "<?", "<script>", "&#x"]
SECTION = {
    "type": "rich_text_section",
    "elements": [
        {"type": "user", "user_id": "UBOT"},
        {"type": "text", "text": "K 4.1\n[old]", "style": {"strike": True}},
        {"type": "link", "url": "https://example.org", "text": "a <link>"},
        {"type": "broadcast", "range": "here"},
        {"type": "emoji", "name": "+1", "unicode": "1f44d-1f3fd"},
    ],
}
LIST = {"type": "rich_text_list", "style": "ordered", "indent": 1, "elements": [SECTION]}
CELLS = [{"type": "raw_text", "text": "Na"}, {"type": "rich_text", "elements": [SECTION]}, None]
SLACK = [
    {"text": "<@UBOT|mdt>: *K* ~4.1~ _7.1_ `a` &lt;3 <#C1|ward> <!here> <https://example.org|b>"},
    {"blocks": [{"type": "rich_text", "elements": [SECTION, LIST]}]},
    {"attachments": [{"blocks": [{"type": "table", "caption": "Bloods", "rows": [CELLS]}]}]},
]
REPLIES = [
    kind
    for kind in vars(outputs).values()
    if isinstance(kind, type) and issubclass(kind, Value) and kind.__module__ == outputs.__name__
]


def changed(dice, originals, words=()):
    note(text := mutations.text(dice, dice.choice(originals), words))
    return text


def example(shape):
    """A value that fits a JSON schema."""
    if "anyOf" in shape or "enum" in shape:
        return shape["enum"][0] if "enum" in shape else example(shape["anyOf"][0])
    if shape["type"] == "object":
        return {name: example(inner) for name, inner in shape["properties"].items()}
    if shape["type"] == "array":
        return [example(shape["items"])]
    return {"string": "Give 5 mg", "boolean": True}.get(shape["type"], 1)


@pytest.fixture
async def case(slack):
    return await slack.app.log.load((await slack.open_case()).number)


async def test_any_mention_has_an_intent_and_a_bare_order_holds_no_result(case):
    rows = (Path(__file__).parents[1] / "bot/mentions.tsv").read_text("utf-8").splitlines()

    @given(DICE)
    def holds(dice):
        text = changed(dice, [row.split("\t")[1] for row in rows], ["stop ", "add ", "again"])
        wish = intent(case, text)
        assert bool(wish.seats) == (wish.verb in ("add", "ask"))
        assert not intent(case, f"{text} K 7.1").bare

    holds()
    assert intent(case, "stop " + "-" * 500_000 + "x").verb == "fact"


@given(DICE)
def test_dates_are_found_in_order_and_inside_the_text(dice):
    text = changed(dice, NOTES)
    found = mentions(text, date(2026, 2, 28))
    assert all(0 <= each.start < each.end <= len(text) for each in found)
    assert [each.start for each in found] == sorted(each.start for each in found)


@given(DICE)
def test_any_note_is_masked_charted_and_checked(dice):
    text, plan = changed(dice, NOTES) + "\n" + changed(dice, NOTES), changed(dice, NOTES[2:5])
    assert deidentify(plan, deidentify(text)[1])[0].encode() or not plan
    chart = Chart.of_text(text)
    assert all(fact.quote.strip() for name in measures() for fact in chart.latest(name))
    assert all(flag.name for flag in find(chart))
    assert all(finding.item in plan for finding in check(chart, plan))


@given(DICE)
def test_a_referral_loses_no_figure(dice):
    text = changed(dice, [REFERRAL], ["?\n", "\nA. ", "\nD. ", ". "])
    referral = read_referral(text)
    kept = "".join([referral.background, referral.question, *referral.options])
    assert list(filter(str.isdigit, kept)) == list(filter(str.isdigit, text))
    with suppress(Mistake):
        referral.check()


@given(DICE)
def test_a_meetings_time_is_a_moment_or_a_problem(dice):
    zone = ZoneInfo(dice.choice(["Europe/London", "Pacific/Kiritimati", "America/Adak"]))
    with suppress(Problem):
        moment = read_moment(changed(dice, TIMES), zone, datetime(2027, 3, 1, tzinfo=UTC))
        assert in_words(moment, zone.key)


@given(DICE)
def test_any_teams_html_gives_text_with_none_of_the_readers_own_marks(dice):
    text = Markup(changed(dice, [TEAMS], TAGS), [0]).text
    assert not set(text) & set("\0\1\2\3")


@given(DICE)
def test_any_slack_blocks_give_text_that_can_be_stored(dice):
    note(message := mutations.tree(dice, dice.choice(SLACK), keep_types=True))
    text = read_message(message | {"ts": "1.0"}, "UBOT").text
    assert text.encode().decode() == text


@given(DICE)
def test_a_models_reply_of_any_kind_can_be_stored_or_is_refused(dice):
    call = Call("", "", "", dice.choice(REPLIES))
    text = json.dumps(mutations.tree(dice, example(schema(call, None))))
    if dice.random() < 0.3:
        text = mutations.text(dice, text, ["<think>", "</think>", "```json", "\\ud800", "\\u0000"])
    note(text)
    try:
        reply = parse(call, text, dice.choice([None, 9]))
    except ValueError:
        return
    assert call.reply.model_validate_json(reply.model_dump_json()) == reply
