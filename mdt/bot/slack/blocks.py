"""A card as Block Kit. Text goes only where Slack reads no markup: rich_text and plain_text."""

import unicodedata

from mdt.bot.card import Button, Card, Section
from mdt.bot.cards.wording import shortened
from mdt.bot.slack import Json

ROOM = 8000
"""Slack refuses a message's blocks at about 13,000 characters in all."""


def message(card: Card) -> Json:
    """`text` is what a notification shows, and is the one part that Slack reads as markup."""
    notice = card.notice.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return {"text": notice, "blocks": blocks(card), "parse": "none"}


def persona(card: Card) -> Json:
    if not card.persona:
        return {}
    icon = unicodedata.name(card.persona.icon[:1] or "🩺", "stethoscope").lower().replace(" ", "_")
    return {"username": f"{shortened(card.persona.title, 70)} (AI)", "icon_emoji": f":{icon}:"}


def blocks(card: Card) -> list[Json]:
    found = [_rich([_run(card.title, bold=True)])] if card.title else []
    found += _small(card.byline)
    if card.banners:
        found.append(_rich([_run("\n".join(card.banners))], "rich_text_quote"))
    found += map(_section, card.sections)
    found += _small(card.footer)
    if card.buttons:
        found.append({"type": "actions", "elements": [*map(_button, card.buttons)]})
    return found or [_rich([_run("…")])]


def plain(text: str, longest: int = 3000) -> Json:
    return {"type": "plain_text", "text": shortened(text, longest), "emoji": False}


def _section(section: Section) -> Json:
    runs = [_run(section.head, bold=True)] if section.head else []
    if runs and section.link:
        runs[0] |= {"type": "link", "url": section.link}
    if section.text or not runs:
        runs.append(_run("\n" * len(runs) + (section.text or " ")))
    return _rich(runs)


def _run(text: str, bold: bool = False) -> Json:
    return {"type": "text", "text": text} | ({"style": {"bold": True}} if bold else {})


def _rich(runs: list[Json], kind: str = "rich_text_section") -> Json:
    return {"type": "rich_text", "elements": [{"type": kind, "elements": runs}]}


def _small(text: str) -> list[Json]:
    return [{"type": "context", "elements": [plain(text)]}] if text else []


def _button(button: Button) -> Json:
    label = plain(button.label, 75) | {"emoji": True}
    element = {"type": "button", "text": label, "action_id": button.action, "value": button.value}
    return element | ({"style": button.style} if button.style else {})
