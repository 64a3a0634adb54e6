"""The record of the meeting, as Word or Markdown."""

import re
from io import BytesIO

from mdt.bot.card import Card, Section, lines, sections
from mdt.bot.cards import whole_posts
from mdt.bot.cards.wording import when
from mdt.case import events as e
from mdt.case.state import Case

NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
MARKUP = re.compile(r"[\\`*_~\[\]<>|&#!]|^[-+=]|(?<=:)/|(?<=www)\.|@", re.MULTILINE)


def cards(case: Case) -> list[Card]:
    """The thread in full: with clinicians' messages, and opinions whole rather than a tap away."""
    posts = whole_posts(case, opinions_in_full=True)
    found = [post.card for post in posts if not post.minutes]
    said = [
        Section(f"{fact.by.name}, {when(fact.at)}", fact.text.raw or "(a file)")
        for fact in case.facts(case.revision)
    ]
    votes = lines(
        f"{v.by.name}, round {v.round}{', dissenting' * v.dissent}: {v.answer} {v.why}"
        for v in case.log
        if isinstance(v, e.Voted)
    )
    models = {f"{c.seat.title}: {c.model}": None for c in case.log if isinstance(c, e.ModelCalled)}
    closing = sections(
        ("Opened", when(case.opened.at)), ("Clinicians' votes", votes), ("Models", lines(models))
    )
    added = [Card("What clinicians added", tuple(said))] if said else []
    return [
        card for card in [*found[:2], *added, *found[2:], Card("For the record", closing)] if card
    ]


def as_word(case: Case) -> bytes:
    from docx import Document

    def text(words: str) -> str:
        return NOT_XML.sub(" ", words)

    document = Document()
    document.core_properties.author = "mdt-assistant"
    document.add_heading("Record of the AI multidisciplinary team", 0)
    for card in cards(case):
        if card.persona:
            document.add_heading(text(card.heading), 2)
            if card.title:
                document.add_paragraph().add_run(text(card.title)).bold = True
        elif card.title:
            document.add_heading(text(card.title), 1)
        for note in filter(None, ["" if card.persona else card.byline, *card.banners]):
            document.add_paragraph().add_run(text(note)).italic = True
        for section in card.sections:
            paragraph = document.add_paragraph()
            if section.head:
                paragraph.add_run(text(f"{section.head}\n")).bold = True
            paragraph.add_run(text(f"{section.text} {section.link}".strip()))
        if card.footer:
            document.add_paragraph(text(card.footer), "Caption")
    file = BytesIO()
    document.save(file)
    return file.getvalue()


def as_markdown(case: Case) -> str:
    def text(words: str) -> str:
        stripped = lines(line.strip() for line in NOT_XML.sub(" ", words).splitlines())
        return MARKUP.sub(r"\\\g<0>", stripped).replace("\n", "  \n")

    blocks = ["# Record of the AI multidisciplinary team"]
    for card in cards(case):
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
