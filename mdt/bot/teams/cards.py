"""A card as an Adaptive Card. Text goes only into TextRuns, where Teams reads no Markdown."""

import re

from microsoft_teams.api.activities.message import MessageActivityInput

from mdt.bot.card import Button, Card, Section
from mdt.bot.teams import Json

ROOM = 12_000
"""Teams takes about 100 KB of UTF-16. Escaping can double the text, and the layout adds to it."""

ADAPTIVE = "application/vnd.microsoft.card.adaptive"
OURS = "mdt"
"""The key of an action's own data, which Teams mixes with the values of a form's fields."""
OPENS_A_DIALOG = ("more", "vote", "sign", "incorrect")
STYLES = {"primary": "positive", "danger": "destructive"}
GRAVE = ("🚨", "⚠️", "⛔", "🚫")
LONGEST_HEADLINE = 60
BY_AI = {
    "type": "https://schema.org/Message",
    "@type": "Message",
    "@context": "https://schema.org",
    "additionalType": ["AIGeneratedContent"],
}
# The one markup that a TextRun has. A word joiner between the braces disarms it.
DATE_FUNCTION = re.compile(r"\{(?=\{(?:DATE|TIME))")
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def message(card: Card, key: str = "") -> MessageActivityInput:
    """`key` comes back with the post, so that it can be found again."""
    content = adaptive(card)
    if key:
        content["body"][0]["id"] = key
    return carrying(content, card.notice, [BY_AI] if card.persona else None)


def carrying(
    content: Json, notice: str, entities: list[Json] | None = None
) -> MessageActivityInput:
    """The summary is what a notification shows."""
    activity = {"summary": notice, "attachments": [attachment(content)], "entities": entities}
    return MessageActivityInput.model_validate(activity)


def attachment(content: Json) -> Json:
    return {"contentType": ADAPTIVE, "content": content}


def adaptive(card: Card) -> Json:
    body = [_persona(card)] if card.persona else []
    if card.title:
        body.append(title(card.title))
    if card.byline and not card.persona:
        body.append(small(card.byline) | {"spacing": "None"})
    if card.banners:
        grave = any(mark.startswith(GRAVE) for mark in card.banners)
        body.append(banner([*map(text, card.banners)], "attention" if grave else "emphasis"))
    body += (block for section in card.sections for block in _section(section))
    if card.footer:
        body.append(small(card.footer) | {"separator": True})
    return document(body or [text("…")], [*map(_button, card.buttons)])


def document(body: list[Json], actions: list[Json]) -> Json:
    """Version 1.5 is the latest that Teams's phone apps all show."""
    card = {"type": "AdaptiveCard", "version": "1.5", "msteams": {"width": "Full"}}
    return card | {"body": body, "actions": actions}


def text(words: str, **style: object) -> Json:
    inert = DATE_FUNCTION.sub("{\u2060", UNPRINTABLE.sub(" ", words))
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": inert, **style}]}


def title(words: str) -> Json:
    """A long one, such as a whole answer, would fill a phone's screen in large type."""
    size = "Large" if len(words) <= LONGEST_HEADLINE else "Medium"
    return stressed(words, weight="Bolder", size=size)


def stressed(words: str, **style: object) -> Json:
    """On a red ground if it is an alert or a warning."""
    block = text(words, **style)
    return banner([block], "attention") if words.startswith(GRAVE) else block


def small(words: str) -> Json:
    return text(words, size="Small", isSubtle=True)


def banner(items: list[Json], style: str) -> Json:
    return {"type": "Container", "style": style, "items": items}


def _persona(card: Card) -> Json:
    """A bot has one name and one picture in Teams, so each card says who is speaking."""
    assert card.persona
    name = [text(f"{card.persona.title} (AI)", weight="Bolder")]
    name += [small(card.byline) | {"spacing": "None"}] if card.byline else []
    columns = {"auto": [text(card.persona.icon, size="ExtraLarge")], "stretch": name}
    return {
        "type": "ColumnSet",
        "columns": [
            {"type": "Column", "width": width, "verticalContentAlignment": "Center", "items": items}
            for width, items in columns.items()
        ],
    }


def _section(section: Section) -> list[Json]:
    if not section.head:
        return [stressed(section.text) if section.text.startswith("🚨") else text(section.text)]
    link = {"color": "Accent", "selectAction": {"type": "Action.OpenUrl", "url": section.link}}
    head = text(section.head, weight="Bolder", **(link if section.link else {}))
    return [head, text(section.text) | {"spacing": "None"}] if section.text else [head]


def _button(button: Button) -> Json:
    """Teams must know beforehand whether a button opens a dialog."""
    data: Json = {OURS: {"action": button.action, "value": button.value}}
    if button.action in OPENS_A_DIALOG:
        action = {"type": "Action.Submit", "data": data | {"msteams": {"type": "task/fetch"}}}
    else:
        action = {"type": "Action.Execute", "verb": button.action, "data": data}
    style = {"style": STYLES[button.style]} if button.style else {}
    return action | {"title": button.label} | style
