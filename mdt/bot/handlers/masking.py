"""Showing what the panel saw of a case, and correcting how it was masked."""

from mdt.bot.card import Button, Card, Field, Form, Mistake, Section, sections
from mdt.bot.cards.wording import shortened, ticket
from mdt.bot.handlers.context import BotContext, Press, Response
from mdt.bot.handlers.opening import title_of
from mdt.bot.handlers.steering import resume_events
from mdt.bulk import run_bulk
from mdt.case import events as e
from mdt.case.state import Case
from mdt.case.values import Person, UserText
from mdt.orchestrator.intake import Masker, opening_day
from mdt.safety.identifiers import with_correction

MAX_SHOWN = 20_000
MAX_WORDS = 200
CHANGES = {"keep": "Keep: they identify nobody", "mask": "Mask: they identify someone"}


def masked_case(case: Case) -> Card:
    """All that people have told the panel, as a model is shown it."""
    opened = case.opened
    told = [("Title", opened.typed_title), ("Background", opened.background)]
    told += [("Question", opened.question), *opened.options.items()]
    records = (case.records.get(upload.ref) for upload in case.uploads(case.revision))
    told += (("A reply", message.posted.text) for message in case.thread(case.revision))
    told += ((f"File: {record.label}", record.text) for record in records if record)
    body = sections(*((head, text.clean) for head, text in told if text))
    return Card("What the panel saw", body)


async def show_masked(bot: BotContext, press: Press) -> Response:
    case = await bot.case(press)
    whole, shown, room = masked_case(case), [], MAX_SHOWN
    for section in whole.sections[:40]:
        if room > 0:
            shown.append(Section(section.head, shortened(section.text, max(room, 200))))
            room -= len(section.text)
    is_cut = room < 0 or len(shown) < len(whole.sections)
    rest = f"There is more. To see it all, run: mdt cases show {case.id} --masked"
    correct = Button("Correct the masking", "remask", ticket(case), opens=True)
    return Card(whole.title, tuple(shown), footer=rest if is_cut else "", buttons=(correct,))


async def remask(bot: BotContext, press: Press) -> Response:
    """Keeps or masks some words throughout the case, and has the panel read it again."""
    case = await bot.case(press)
    if press.values is None:
        hint = "As they were typed, or their placeholder, such as [NAME 2]."
        fields = (
            Field("words", "The words", hint=hint),
            Field("change", "Change", "choice", choices=CHANGES),
        )
        intro = f"Case {case.id}. The panel will read it again. What a model has seen stays seen."
        return Form("Correct the masking", "remask", ticket(case), fields, "Correct", intro)
    words, change = press.typed("words"), press.typed("change")
    if not any(map(str.isalnum, words)) or len(words) > MAX_WORDS:
        raise Mistake("words", f"Give the words, in at most {MAX_WORDS} characters.")
    if change not in CHANGES:
        raise Mistake("change", "Choose one.")
    events = await run_bulk(_remasked, case, press.caller.person, words, change == "mask")

    def decide(now: Case) -> list[e.Event]:
        if (now.revision, now.placeholders, now.records) != (
            case.revision,
            case.placeholders,
            case.records,
        ):
            raise Mistake("words", "The case changed meanwhile. Submit this again.")
        return [*events, *resume_events(now, press.caller, afresh=True)]

    if not events:
        raise Mistake("words", "That changes nothing. Check the words against what the panel saw.")
    await bot.change(press, decide)
    return None


def _remasked(case: Case, by: Person, words: str, mask: bool) -> list[e.Event]:
    """The events that mask the whole case anew, or none if the correction changes nothing."""
    correction = with_correction(case.placeholders, words, mask)
    masker, opened = Masker(case.placeholders | correction, opening_day(case)), case.opened
    texts: list[UserText | None] = [opened.typed_title, opened.background, opened.question]
    texts += [*opened.options.values(), *(m.posted.text for m in case.messages.values())]
    texts += (record.text for record in case.records.values())
    anew = {text: masker.write(text.raw).clean for text in texts if text}
    changed = {text.digest: clean for text, clean in anew.items() if clean != text.clean}
    labels = {ref: masker.label(record.name) for ref, record in case.records.items()}
    if not changed and all(labels[ref] == record.label for ref, record in case.records.items()):
        return []
    source = next(
        (t for t in (opened.question, opened.background) if title_of(t.clean) == opened.title), None
    )
    title = title_of(anew[source]) if source and not opened.typed_title else opened.title
    remasked = e.Remasked(by=by, title=title, texts=changed, labels=labels)
    return [e.Masked(placeholders=correction), *masker.events(), remasked]
