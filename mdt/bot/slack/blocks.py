"""A card as Block Kit. Text goes only where Slack reads no markup: rich_text and plain_text."""

import re
import unicodedata

from mdt.bot.card import Button, Card, Section
from mdt.bot.cards.wording import shortened
from mdt.bot.slack import Json

ROOM = 8000
"""Slack refuses a message's blocks at about 13,000 characters in all."""
USER_ID = re.compile(r"[UW][A-Z0-9]+")


def message(card: Card) -> Json:
    """Returns the card as a message. Its `text`, for notifications, is the only markup."""
    notice = card.notice.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    if user := _mentioned(card):
        notice = f"<@{user}> {notice}"
    return {"text": notice, "blocks": blocks(card), "parse": "none"}


def persona(card: Card) -> Json:
    if not card.persona:
        return {}
    icon = unicodedata.name(card.persona.icon[:1] or "🩺", "stethoscope").lower().replace(" ", "_")
    return {"username": f"{shortened(card.persona.title, 70)} (AI)", "icon_emoji": f":{icon}:"}


def blocks(card: Card) -> list[Json]:
    found = [_rich([_run(card.title, bold=True)])] if card.title else []
    found += _small(card.heading)  # An edit may drop the name that the post was made under.
    if user := _mentioned(card):
        found.append(_rich([{"type": "user", "user_id": user}]))
    if card.banners:
        found.append(_rich([_run("\n".join(card.banners))], "rich_text_quote"))
    found += map(_section, card.sections)
    found += _small(card.footer)
    if card.buttons:
        found.append({"type": "actions", "elements": _buttons(card.buttons)})
    return found or [_rich([_run("…")])]


def plain(text: str, longest: int = 3000) -> Json:
    return {"type": "plain_text", "text": shortened(text, longest), "emoji": False}


def _section(section: Section) -> Json:
    runs = [_run(section.head, bold=True)] if section.head else []
    if runs and section.link:
        runs[0] |= {"type": "link", "url": section.link}
    if section.text or not runs:
        runs.append(_run(f"\n{section.text}" if runs else section.text or " "))
    return _rich(runs)


def _run(text: str, bold: bool = False) -> Json:
    return {"type": "text", "text": text} | ({"style": {"bold": True}} if bold else {})


def _rich(runs: list[Json], kind: str = "rich_text_section") -> Json:
    return {"type": "rich_text", "elements": [{"type": kind, "elements": runs}]}


def _small(text: str) -> list[Json]:
    return [{"type": "context", "elements": [plain(text)]}] if text else []


def _mentioned(card: Card) -> str | None:
    """The id of the person to notify. Someone who acted from the terminal has none in Slack."""
    return card.mention.id if card.mention and USER_ID.fullmatch(card.mention.id) else None


def _buttons(buttons: tuple[Button, ...]) -> list[Json]:
    """Returns the buttons. Their ids must differ, so a repeated action gains # and its position."""
    elements: list[Json] = []
    for position, button in enumerate(buttons):
        repeated = any(earlier.action == button.action for earlier in buttons[:position])
        element = {
            "type": "button",
            "text": plain(button.label, 75) | {"emoji": True},
            "action_id": f"{button.action}#{position}" if repeated else button.action,
            "value": button.value,
            "style": button.style,
        }
        elements.append({name: value for name, value in element.items() if value})
    return elements
