"""A form as an Adaptive Card, in a dialog or in a message that one person sees."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from uuid import uuid4

from pydantic import BaseModel
from pydantic import Field as Default

from mdt.bot.card import Field, Form
from mdt.bot.teams import Json
from mdt.bot.teams.cards import OURS, banner, document, small, stressed, text, title

MAX_RADIO_BUTTONS = 5
LONGEST_IN_A_LIST = 60
# Teams reads Markdown in the title of a choice.
MARKDOWN = re.compile(r"[*_`~\[<&{\\\n]|://|www\.|^\s*([-+#>]|\d+[.)])")
HOW_TO_ATTACH = (
    "Send files to MDT in a private chat. Then open this form again, or write “@MDT attach” in "
    "the case's thread."
)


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
    """A form as one person has it before them."""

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
    return [box | {"type": "Input.Text", "isMultiline": field.kind == "text"}, *hint]


def _choices(field: Field, box: Json) -> list[Json]:
    """A choice that could be read as Markdown is shown as plain text above, under a number."""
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
