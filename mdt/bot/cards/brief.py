"""The brief: its post, and the pages that give every line's source and quotation."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from mdt.bot.card import Button, Card, Section, counted, lines, sections, split
from mdt.bot.cards.wording import shortened, ticket
from mdt.case.panel import CLERK
from mdt.case.state import Case
from mdt.case.values import Quote, QuotedDrug
from mdt.chart.brief import Brief, Statement, brief_of, has_brief

MAX_EVENTS = 10
FEW_WORDS = 60
"""In characters."""
PAGE = 12_000
"""Bytes of quotations in one private card, which every platform can show."""
NONE_FOUND = "None found in the case."


def brief_card(case: Case) -> Card:
    """What is read in a minute. It is edited as records come and go."""
    if not has_brief(case):
        gone = Section("", "The records have been withdrawn.", live=True)
        return Card(sections=(gone,), persona=CLERK, byline="Brief")
    brief = brief_of(case)
    shown = ([s for s in brief.timeline if s.key] or brief.timeline)[-MAX_EVENTS:]
    some = f" ({len(shown)} of {len(brief.timeline)} lines)" if shown != brief.timeline else ""
    body = (*overview(case, brief), *sections((f"Timeline{some}", lines(map(_dated, shown)))))
    buttons = [Button("Timeline and sources", "sources", f"{case.id}:0", opens=True)]
    if brief.unread or brief.summary_failed:
        buttons.append(Button("Retry", "retry", f"{case.id}"))
    return Card(
        sections=tuple(replace(section, live=True) for section in body),
        persona=CLERK,
        byline="Brief",
        banners=_caveats(brief),
        buttons=tuple(buttons),
        notice=f"Case {case.id}: the brief",
    )


def overview(case: Case, brief: Brief) -> tuple[Section, ...]:
    """The disagreements and the summary, then the allergies and medicines of the chart."""
    told = sections(
        ("⚠️ The records disagree", lines(f"• {s.text}" for s in brief.disagreements)),
        ("Summary", lines(f"• {s.text}" for s in brief.summary)),
    )
    return told + (drug_sections(case.drugs.allergies, case.drugs.medicines) if case.drugs else ())


def drug_sections(
    allergies: Sequence[QuotedDrug], medicines: Sequence[QuotedDrug]
) -> tuple[Section, ...]:
    """Each drug in the record's own words if they are few, or else by its name."""

    def shown(drug: QuotedDrug) -> str:
        words = drug.words if len(drug.words) <= FEW_WORDS and not drug.doubtful else drug.name
        return f"{words} (last noted {drug.last_noted})" if drug.last_noted else words

    def listed(drugs: Iterable[QuotedDrug]) -> str:
        return "; ".join(dict.fromkeys(map(shown, drugs)))

    return sections(
        ("Allergies", listed(allergies) or NONE_FOUND),
        ("Medicines", listed(drug for drug in medicines if not drug.doubtful) or NONE_FOUND),
        ("Given or planned", listed(drug for drug in medicines if drug.doubtful)),
    )


def quoted_brief(case: Case) -> Card:
    """Every line of the brief, each with its source's words."""
    brief, drugs = brief_of(case), case.drugs
    allergies, medicines = (drugs.allergies, drugs.medicines) if drugs else ((), ())
    body = sections(
        ("⚠️ The records disagree", _quoted(brief.disagreements)),
        ("Summary", _quoted(brief.summary)),
        ("Allergies", lines(dict.fromkeys(map(_cited, allergies)))),
        ("Medicines taken, given or planned", lines(dict.fromkeys(map(_cited, medicines)))),
        ("Timeline", _quoted(brief.timeline)),
        ("Undated", _quoted(brief.undated)),
    )
    footer = "Written by AI. Code found each quotation in its source, but cannot judge the line."
    return Card("The brief and its sources", body, banners=_caveats(brief), footer=footer)


def sources_page(case: Case, page: int) -> Card:
    pages = split(quoted_brief(case), PAGE)
    page = max(0, min(page, len(pages) - 1))
    turns = (("Back", page - 1), ("Next", page + 1))
    return replace(
        pages[page],
        byline=f"Page {page + 1} of {len(pages)}" if len(pages) > 1 else "",
        buttons=tuple(
            Button(label, "sources", ticket(case, to), opens=True)
            for label, to in turns
            if 0 <= to < len(pages)
        ),
    )


def _caveats(brief: Brief) -> tuple[str, ...]:
    found = []
    if brief.unread:
        names = shortened(", ".join(brief.unread), 300)
        found.append(f"⚠️ The model gave no answer on all or part of: {names}.")
    if brief.summary_failed:
        found.append("⚠️ The summary could not be written, or brought up to date.")
    if brief.dropped:
        found.append(
            f"Left out, as no source bears the words out: {counted(brief.dropped, 'line')}."
        )
    return tuple(found)


def _dated(statement: Statement) -> str:
    return " · ".join(filter(None, [statement.date, statement.text]))


def _quoted(statements: Iterable[Statement]) -> str:
    return lines(
        lines([f"• {_dated(s)}", *(f"   ↳ {_cited(quote)}" for quote in s.quotes)])
        for s in statements
    )


def _cited(quote: Quote) -> str:
    return f"“{' '.join(quote.words.split())}” ({quote.source})"
