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
DISAGREE = "⚠️ The records disagree"
BY_AI = "Written by AI. Code found each quotation in its source, but cannot judge the line."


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
        banners=caveats(case, brief),
        buttons=tuple(buttons),
        notice=f"Case {case.id}: the brief",
    )


def overview(case: Case, brief: Brief) -> tuple[Section, ...]:
    """The disagreements and the summary, then the allergies and medicines of the chart."""
    told = sections(
        (DISAGREE, lines(f"• {s.text}" for s in brief.disagreements)),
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


def quoted_lists(case: Case, brief: Brief) -> dict[str, Sequence[Statement]]:
    """Every line of the brief with its quotations, by heading."""

    def named(drugs: Iterable[QuotedDrug]) -> list[Statement]:
        by_words: dict[Quote, list[str]] = {}
        for drug in drugs:
            by_words.setdefault(Quote(words=drug.words, source=drug.source), []).append(drug.name)
        return [Statement(", ".join(names), (quote,)) for quote, names in by_words.items()]

    return {
        DISAGREE: brief.disagreements,
        "Summary": brief.summary,
        "Allergies": named(case.drugs.allergies if case.drugs else ()),
        "Medicines taken, given or planned": named(case.drugs.medicines if case.drugs else ()),
        "Timeline": brief.timeline,
        "Undated": brief.undated,
    }


def quoted_brief(case: Case) -> Card:
    brief = brief_of(case)
    body = sections(*((head, _quoted(said)) for head, said in quoted_lists(case, brief).items()))
    return Card("The brief and its sources", body, banners=caveats(case, brief), footer=BY_AI)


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


def caveats(case: Case, brief: Brief) -> tuple[str, ...]:
    found = []
    records = (case.records.get(upload.ref) for upload in case.uploads(case.revision))
    if any(record and (record.unread or record.gaps) for record in records):
        found.append("⚠️ It may be incomplete, as not all of the records were read in full.")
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
        lines([f"• {_dated(s)}", *(f"   ↳ {cited(quote)}" for quote in s.quotes)])
        for s in statements
    )


def cited(quote: Quote) -> str:
    return f"“{' '.join(quote.words.split())}” ({' '.join(quote.source.split())})"
