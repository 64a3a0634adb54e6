"""Cards and forms as Adaptive Cards. Text goes only into TextRuns, which take no Markdown."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from uuid import uuid4

from pydantic import BaseModel
from pydantic import Field as Default

from mdt.bot.card import Button, Card, Field, Form, Section
from mdt.bot.cards.notices import ALERT
from mdt.bot.teams import Json

ROOM = 12_000
"""Teams takes about 100 KB of UTF-16. Escaping can double the text, and the layout adds to it."""

ADAPTIVE = "application/vnd.microsoft.card.adaptive"
OURS = "mdt"
"""The key of an action's own data, which Teams mixes with the values of a form's fields."""
STYLES = {"primary": "positive", "danger": "destructive"}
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
NOT_IN_A_NAME = re.compile(r"[^\w ,.'’-]|_|(?<=www)\.", re.I)
MAX_BUTTONS = 6
MAX_RADIO_BUTTONS = 5
LONGEST_IN_A_LIST = 60
# Teams reads Markdown in the title of a choice.
MARKDOWN = re.compile(r"[*_`~\[<&{\\\n]|://|www\.|^\s*([-+#>]|\d+[.)])")
MEMBERS = {"type": "Data.Query", "dataset": "graph.microsoft.com/users?scope=currentContext"}
PICKERS: dict[str, Json] = {
    "person": {"type": "Input.ChoiceSet", "choices": [], "choices.data": MEMBERS},
    "date": {"type": "Input.Date"},
}
HOW_TO_ATTACH = (
    "Send files to MDT in a private chat. Then open this form again, or write “@MDT attach” in "
    "the case's thread."
)


def message(card: Card, key: str = "", private_to: str | None = None) -> Json:
    """Returns the activity that shows a card. `key` lets the post be found again through Graph."""
    content = adaptive(card, private_to)
    if key:
        content["body"][0]["id"] = key
    activity = carrying(attachment(content), card.notice)
    if card.persona:
        activity["entities"] = [BY_AI]
    # A bot can neither mention a channel nor show a reply outside its thread.
    if card.broadcast and card.warning:
        activity |= {"importance": "high", "channelData": {"notification": {"alert": True}}}
    return activity


def carrying(attached: Json, notice: str = "MDT") -> Json:
    """Returns a message with one attachment. `notice` is what a notification shows."""
    return {"type": "message", "summary": notice, "attachments": [attached]}


def attachment(content: Json) -> Json:
    return {"contentType": ADAPTIVE, "content": content}


def adaptive(card: Card, private_to: str | None = None, in_dialog: bool = False) -> Json:
    """Draws a card. One that a single person sees names, in `private_to`, its buttons' channel."""
    body = [_persona(card)] if card.persona else []
    if card.title:
        is_the_warning = card.warning and not card.banners
        body.append(
            banner([title(card.title)], "attention") if is_the_warning else title(card.title)
        )
    if card.byline and not card.persona:
        body.append(small(card.byline) | {"spacing": "None"})
    if card.banners:
        body.append(banner([*map(text, card.banners)], "attention" if card.warning else "emphasis"))
    body += (block for section in card.sections for block in _section(section))
    if card.footer:
        body.append(small(card.footer) | {"separator": True})
    actions = [_button(button, private_to, in_dialog) for button in card.buttons]
    for action in actions[MAX_BUTTONS:]:
        action["mode"] = "secondary"
    content = document(body or [text("…")], actions)
    if card.mention:  # Only a TextBlock takes a mention. It reads Markdown, so it holds no more.
        name = " ".join(NOT_IN_A_NAME.sub(" ", card.mention.name).split()) or "Clinician"
        who = {"text": f"<at>{name}</at>", "mentioned": {"id": card.mention.id, "name": name}}
        content["body"].append({"type": "TextBlock", "text": who["text"], "wrap": True})
        content["msteams"]["entities"] = [{"type": "mention"} | who]
    return content


def document(body: list[Json], actions: list[Json]) -> Json:
    """Returns a card of version 1.5, the latest that Teams's phone apps all show."""
    card = {"type": "AdaptiveCard", "version": "1.5", "msteams": {"width": "Full"}}
    return card | {"body": body, "actions": actions}


def text(words: str, **style: object) -> Json:
    inert = DATE_FUNCTION.sub("{\u2060", UNPRINTABLE.sub(" ", words))
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": inert, **style}]}


def title(words: str) -> Json:
    """Draws a title, smaller if it is so long that it would fill a phone's screen."""
    size = "Large" if len(words) <= LONGEST_HEADLINE else "Medium"
    return text(words, weight="Bolder", size=size)


def stressed(words: str) -> Json:
    """Draws text, on red if it holds an alert, as a refusal or a form's introduction may."""
    return banner([text(words)], "attention") if ALERT in words else text(words)


def small(words: str) -> Json:
    return text(words, size="Small", isSubtle=True)


def banner(items: list[Json], style: str) -> Json:
    return {"type": "Container", "style": style, "items": items}


def _persona(card: Card) -> Json:
    """Draws who is speaking, since a bot has one name and one picture in Teams."""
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
        return [stressed(section.text)]
    link = {"color": "Accent", "selectAction": {"type": "Action.OpenUrl", "url": section.link}}
    head = text(section.head, weight="Bolder", **(link if section.link else {}))
    return [head, text(section.text) | {"spacing": "None"}] if section.text else [head]


def _button(button: Button, private_to: str | None, in_dialog: bool) -> Json:
    """Draws a button. Teams must know beforehand whether it opens a dialog, or is in one."""
    data: Json = {OURS: {"action": button.action, "value": button.value}}
    if private_to is not None:
        data[OURS]["channel"] = private_to
    if in_dialog:
        action = {"type": "Action.Submit", "data": data}
    elif button.opens:
        action = {"type": "Action.Submit", "data": data | {"msteams": {"type": "task/fetch"}}}
    else:
        action = {"type": "Action.Execute", "verb": button.action, "data": data}
    style = {"style": STYLES[button.style]} if button.style else {}
    return action | {"title": button.label} | style


class Origin(BaseModel):
    """Travels with a form and comes back with its values, since Teams returns nothing else.

    It passes through the person's own device, so it is trusted no more than what they type.
    """

    form: Form
    channel: str
    id: str = Default(default_factory=lambda: uuid4().hex)
    """The same for a form that is sent twice."""


@dataclass(frozen=True)
class Sheet:
    """A form with one person's values and errors, for a dialog or a private message."""

    origin: Origin
    values: Mapping[str, str]
    errors: Mapping[str, str]

    @classmethod
    def fresh(cls, form: Form, channel: str) -> "Sheet":
        blank = replace(form, fields=tuple(replace(field, initial="") for field in form.fields))
        values = {field.name: field.initial for field in form.fields}
        return cls(Origin(form=blank, channel=channel), values, {})

    def adaptive(self, in_dialog: bool) -> Json:
        form = self.origin.form
        body = [] if in_dialog else [title(form.title)]
        body += [stressed(form.intro)] if form.intro else []
        for field in form.fields:
            body += _input(field, self.values.get(field.name, ""))
            if error := self.errors.get(field.name):
                body.append(banner([text(error)], "attention") | {"id": f"{field.name}-error"})
        kind = (
            {"type": "Action.Submit"} if in_dialog else {"type": "Action.Execute", "verb": "form"}
        )
        data = {OURS: self.origin.model_dump(mode="json", exclude_defaults=True)}
        return document(body, [kind | {"title": form.submit, "style": "positive", "data": data}])


def _input(field: Field, value: str) -> list[Json]:
    if field.kind == "files" and not field.choices:
        return [text(field.label), small(f"{field.hint} {HOW_TO_ATTACH}") | {"spacing": "None"}]
    box: Json = {"id": field.name, "label": field.label, "value": value}
    if not field.optional:
        box |= {"isRequired": True, "errorMessage": "This is needed."}
    hint = [small(field.hint) | {"spacing": "Small"}] if field.hint else []
    if field.kind in ("choice", "files"):
        return [*_choices(field, box), *hint]
    if field.kind in PICKERS:
        return [box | PICKERS[field.kind], *hint]
    return [box | {"type": "Input.Text", "isMultiline": field.kind == "text"}, *hint]


def _choices(field: Field, box: Json) -> list[Json]:
    """Draws choices. One that could be read as Markdown is shown above, under a number."""
    above, choices = [], []
    for number, (key, words) in enumerate(field.choices.items(), 1):
        if MARKDOWN.search(words):
            above.append(text(f"No. {number}: {words}"))
            words = f"No. {number}, above"
        choices.append({"title": words, "value": key})
    several = field.kind == "files"
    short = all(len(choice["title"]) <= LONGEST_IN_A_LIST for choice in choices)
    style = "compact" if len(choices) > MAX_RADIO_BUTTONS and short and not several else "expanded"
    shape = {"type": "Input.ChoiceSet", "style": style, "isMultiSelect": several, "wrap": True}
    return [*above, box | shape | {"choices": choices}]
