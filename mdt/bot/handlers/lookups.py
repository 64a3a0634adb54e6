"""Commands that only look: help, lists, lessons and the digest."""

from collections.abc import Collection, Sequence

from mdt.bot.card import Card, Section, sections
from mdt.bot.cards.digest import lesson_section
from mdt.bot.cards.status import icon, progress
from mdt.bot.handlers.actions import my_actions
from mdt.bot.handlers.context import BotContext, Press, Response
from mdt.bot.handlers.mentions import ORDERS
from mdt.bot.post import STATUS
from mdt.case.values import Problem, now
from mdt.safety.identifiers import deidentify
from mdt.store.case_index import Listed
from mdt.store.errors import CaseDamaged, CaseNotFound

MAX_CASES = 20
HELP = Card(
    title="A team of AI specialists. It drafts; you decide.",
    sections=sections(
        ("/mdt new-case", "Opens the form. Text after the command fills it in."),
        ("/mdt list", "This channel's latest cases."),
        ("/mdt meeting", "This channel's next meeting and its list, or a form to make one."),
        ("/mdt actions", "What is still to be done. Add a case's number to assign its steps."),
        ("/mdt lessons TEXT", "Searches what the team has learned here."),
        ("/mdt digest", "This channel's digest, now."),
        ("In a case's thread", f"Reply with facts or files, or mention the bot:\n{ORDERS}"),
        ("On the reply", "Vote and Sign. When you know how it turned out, react with ✅ or ❌."),
        ("Administrators", "/mdt erase NUMBER, /mdt pause and /mdt resume."),
    ),
    footer="Not for emergencies: the bot pages nobody.",
)


async def show_help(bot: BotContext, press: Press) -> Response:
    return HELP


async def list_cases(bot: BotContext, press: Press) -> Response:
    listed = await bot.index.latest(press.caller.place, MAX_CASES)
    none = sections(("", "None yet. Open one with /mdt new-case."))
    return Card("Latest cases in this channel", await _rows(bot, listed) or none)


async def home(bot: BotContext, person: str, channels: Collection[str]) -> list[Card]:
    """A person's actions and unfinished cases, from only the channels that they are in now."""
    mine = await bot.index.unfinished_of(person, channels, 3 * MAX_CASES)
    answered = [c for c in mine if c.status not in ("running", "waiting", "failed")]
    groups = {
        "Waiting for my signature": [c for c in answered if not c.signed],
        "Waiting for an outcome": [c for c in answered if c.signed],
        "My open cases": [c for c in mine if c not in answered],
    }
    cases = [
        Card(title, await _rows(bot, listed[:MAX_CASES]) or sections(("", "None.")))
        for title, listed in groups.items()
    ]
    return [await my_actions(bot, person, channels), *cases]


async def _rows(bot: BotContext, listed: Sequence[Listed]) -> tuple[Section, ...]:
    rows = []
    for case in listed:
        root = (await bot.outbox.sent.of(case.id, STATUS)).get(STATUS)
        channel = bot.outbox.channels[case.platform]
        try:
            whole = await bot.log.load(case.id)
            state = f"{icon(whole)} {progress(whole)}"
        except CaseNotFound:
            continue
        except CaseDamaged as damage:
            state = f"⚠️ {damage}"
        result = f" Outcome: {case.outcome}." if case.outcome else ""
        rows.append(
            Section(
                f"Case {case.id} · {case.title}",
                f"{state}{result}",
                channel.link(case.place, root.ref) if root and root.ref else "",
            )
        )
    return tuple(rows)


async def search_lessons(bot: BotContext, press: Press) -> Response:
    if not press.value:
        raise Problem("Say what to look for, as in: /mdt lessons low sodium on a thiazide")
    words, _ = deidentify(press.value[:3000])
    scopes = bot.memory.scopes(place := press.caller.place)
    by_id = [x for x in await bot.memory.lessons(press.value.split()[-1:]) if x.scope in scopes]
    found = by_id or await bot.memory.search(words, place, 5)
    return Card("Lessons", tuple(map(lesson_section, found)) or sections(("", "None found.")))


async def digest(bot: BotContext, press: Press) -> Response:
    place = press.caller.place
    card = await bot.digests.gather(place, now() - bot.digests.schedule(place).period, now())
    return card or Card("MDT digest", sections(("", "Nothing new in this channel.")))
