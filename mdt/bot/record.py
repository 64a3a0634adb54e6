"""The record of a case, as Word or Markdown."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import groupby
from typing import TYPE_CHECKING

from mdt.bot.card import Card, Section, lines, sections
from mdt.bot.cards import whole_posts
from mdt.bot.cards.brief import BY_AI, caveats, cited, overview, quoted_brief, quoted_lists
from mdt.bot.cards.reply import advice, disputes, headline, released_card, signers_note, votes
from mdt.bot.cards.status import progress
from mdt.bot.cards.wording import label, when
from mdt.case import events as e
from mdt.case.state import Case
from mdt.chart.brief import Statement, brief_of, has_brief
from mdt.orchestrator.protocols import panel

if TYPE_CHECKING:
    from docx.document import Document as WordDocument

NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
MARKUP = re.compile(r"[\\`*_~\[\]<>|&#!]|^[-+=]|(?<=:)/|(?<=www)\.|@", re.MULTILINE)
TITLE = "Record of the AI multidisciplinary team"


@dataclass(frozen=True)
class Table:
    """Lines of the brief, each beside its quotations."""

    title: str
    rows: Sequence[Statement]


def record(case: Case) -> list[Card]:
    """One page for the notes, with the signed decision first."""
    reply, signed = case.reply_in_force, case.signature
    alerts = (flag.name for alert in case.open_alerts for flag in alert.flags)
    head = Card(
        title=f"Case {case.id} · {case.opened.title}",
        byline=f"Opened by {case.opened.by.name}, {when(case, case.opened.at)}",
        banners=(f"Possible emergency. {', '.join(dict.fromkeys(alerts))}",)
        if case.open_alerts
        else (),
        sections=sections(("Question", case.opened.question.raw)),
    )
    if not reply:
        decision = Card("No decision", sections(("", progress(case))))
        return [head, decision]

    shown = released_card(case, case.released[case.rounds[reply.round - 1].topic])
    overruled = signed is not None and signed.decision == "overruled"
    body = sections(
        (
            "The clinician's decision" if overruled else "The clinician's note",
            signers_note(signed) if signed else "",
        ),
        (
            "The panel's recommendation, not adopted" if overruled else "Recommendation",
            headline(case, reply),
        ),
    )
    if not overruled:
        body += (*sections(("Why", reply.reasons)), *advice(case, reply))
    people = [case.opened.by, *(m.posted.by for m in case.thread(case.revision))]
    people += [*(vote.by for vote in case.votes.values()), *([signed.by] if signed else [])]
    seats = ", ".join(seat.title for seat in panel(case, case.rounds[reply.round - 1]))
    took_part = f"{', '.join(dict.fromkeys(person.name for person in people))}. AI seats: {seats}."
    closing = sections(("Clinicians' votes", votes(case, reply)), ("Who took part", took_part))
    decision = Card(
        title="Signed decision" if signed else "Unsigned draft",
        banners=shown.banners,
        sections=(*body, *disputes(reply), *closing),
        footer=f"{label(case, reply)}. {shown.footer}",
    )
    return [head, decision]


def discussion(case: Case) -> list[Card]:
    """The thread in full: with clinicians' messages, and opinions whole rather than a tap away."""
    found = [post.card for post in whole_posts(case, opinions_in_full=True) if not post.record]
    said = [
        Section(f"{m.posted.by.name}, {when(case, m.written)}", m.posted.text.raw or "(a file)")
        for m in case.thread(case.revision)
    ]
    cast = lines(
        f"{v.by.name}, round {v.round}{', dissenting' if v.dissent else ''}: {v.answer} {v.why}"
        for v in case.log
        if isinstance(v, e.Voted)
    )
    calls = (call for call in case.log if isinstance(call, e.ModelCalled))
    models = dict.fromkeys(f"{call.seat.title}: {call.model}" for call in calls)
    closing = sections(("Clinicians' votes", cast), ("Models", lines(models)))
    added = [Card("What clinicians added", tuple(said))] if said else []
    cards = [*found[:2], *added, *found[2:], Card("For the record", closing)]
    return [card for card in cards if card]


def pages(case: Case, full: bool = False) -> list[list[Card]]:
    """The decision, then the brief of a case with records, then if wanted the discussion."""
    brief = [[quoted_brief(case)]] if has_brief(case) else []
    return [record(case), *brief, *([discussion(case)] if full else [])]


def as_word(case: Case, full: bool = False) -> bytes:
    brief = _brief_pages(case) if has_brief(case) else []
    return word_file(TITLE, [record(case), *brief, *([discussion(case)] if full else [])])


def _brief_pages(case: Case) -> list[Sequence[Card | Table]]:
    """A page to read in a minute, then the timeline and the sources to look things up in."""
    brief = brief_of(case)
    footer = f"{BY_AI} The quotations follow."
    head = Card("The brief", overview(case, brief), banners=caveats(case, brief), footer=footer)
    lists = quoted_lists(case, brief)
    facts = [Table(title, lists.pop(title)) for title in ("Timeline", "Undated")]
    sources = [
        Table(f"Sources: {title.lstrip('⚠️ ').lower()}", rows) for title, rows in lists.items()
    ]
    return [[head], [table for table in (*facts, *sources) if table.rows]]


def word_file(title: str, pages: Iterable[Sequence[Card | Table]]) -> bytes:
    """A Word file in which each list of cards starts a new page. It is set small, to fit one."""
    from docx import Document
    from docx.enum.style import WD_STYLE_TYPE
    from docx.shared import Cm, Pt, RGBColor

    document = Document()
    document.core_properties.author = "mdt-assistant"
    document.core_properties.title = title
    page = document.sections[0]
    page.page_width, page.page_height = Cm(21), Cm(29.7)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Cm(1.7)
    page.header_distance = Cm(0.8)
    page.header.paragraphs[0].text = title
    quotation = document.styles.add_style("Quotation", WD_STYLE_TYPE.PARAGRAPH)
    quotation.font.color.rgb = RGBColor(0x59, 0x59, 0x59)
    sizes = {"Normal": (9.5, 0), "Heading 1": (12, 6), "Heading 2": (10.5, 6), "Caption": (8, 2)}
    sizes |= {"List Bullet": (9.5, 0), "Quotation": (7.5, 1)}
    for name, (size, above) in sizes.items():
        style = document.styles[name]
        style.font.name, style.font.size = "Calibri", Pt(size)
        spacing = style.paragraph_format
        spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(above), Pt(3), 1
    for number, cards in enumerate(pages):
        start = len(document.paragraphs)
        for card in cards:
            if isinstance(card, Table):
                _add_table(document, card)
                continue
            if card.persona:
                document.add_heading(_printable(card.heading), 2)
                if card.title:
                    document.add_paragraph().add_run(_printable(card.title)).bold = True
            elif card.title:
                document.add_heading(_printable(card.title), 1)
            for note in filter(None, ["" if card.persona else card.byline, *card.banners]):
                document.add_paragraph().add_run(_printable(note)).italic = True
            for section in card.sections:
                paragraph, items = document.add_paragraph(), section.text.splitlines()
                if section.head and items and all(item.startswith("• ") for item in items):
                    paragraph.add_run(_printable(section.head)).bold = True
                    paragraph.paragraph_format.keep_with_next = True
                    for item in items:
                        document.add_paragraph(_printable(item[2:]), "List Bullet")
                    continue
                if section.head:
                    head = f"{section.head}\n" if "\n" in section.text else f"{section.lead_in} "
                    paragraph.add_run(_printable(head)).bold = True
                paragraph.add_run(_printable(f"{section.text} {section.link}".strip()))
            if card.footer:
                document.add_paragraph(_printable(card.footer), "Caption")
        for first in document.paragraphs[start : start + 1] if number else ():
            first.paragraph_format.page_break_before = True
    file = BytesIO()
    document.save(file)
    return file.getvalue()


def _add_table(document: "WordDocument", table: Table) -> None:
    """A row for each line, with turning points in bold. Each date is given once."""
    from docx.oxml import OxmlElement
    from docx.shared import Cm

    widths = (2.2, 8.2, 7.2) if table.rows[0].date else (8.2, 9.4)
    document.add_heading(table.title, 1)
    grid = document.add_table(0, len(widths), "Table Grid")
    grid.autofit = False
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = Cm(width)
    quotation = document.styles["Quotation"].style_id
    for date, statements in groupby(table.rows, lambda statement: statement.date):
        for number, statement in enumerate(statements):
            row = grid.add_row()
            row._tr.get_or_add_trPr().append(OxmlElement("w:cantSplit"))
            *dated, line, quotes = (cell.paragraphs[0] for cell in row.cells)
            for paragraph in dated:
                paragraph.add_run("" if number else date)
            line.add_run(_printable(statement.text)).bold = statement.key
            quotes.add_run(_printable(lines(map(cited, statement.quotes))))
            quotes._p.style = quotation  # By name, each use would search all the styles.


def _printable(words: str) -> str:
    # Printed, or in a font without emoji, a sign alone would be lost.
    return NOT_XML.sub(" ", words).replace("\n⚠️", "\nCaution:").replace("\n⛔", "\nHold:")


def as_markdown(case: Case, full: bool = False) -> str:
    def text(words: str) -> str:
        stripped = lines(line.strip() for line in NOT_XML.sub(" ", words).splitlines())
        return MARKUP.sub(r"\\\g<0>", stripped).replace("\n", "  \n")

    blocks = [f"# {TITLE}"]
    for card in (card for page in pages(case, full) for card in page):
        title = f"**{text(card.title)}**" if card.persona else f"## {text(card.title)}"
        blocks += [f"### {text(card.heading)}"] if card.persona else []
        blocks += [title] if card.title else []
        blocks += [
            f"*{text(n)}*" for n in ["" if card.persona else card.byline, *card.banners] if n
        ]
        for section in card.sections:
            head = f"**{text(section.head)}**  \n" if section.head else ""
            blocks.append(f"{head}{text(section.text)} {section.link}".strip())
        blocks += [f"*{text(card.footer)}*"] if card.footer else []
    return "\n\n".join(blocks) + "\n"
