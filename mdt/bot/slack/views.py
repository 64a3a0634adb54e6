"""Forms and cards as Slack's modals, and a submitted modal as values."""

import json
import secrets
from dataclasses import replace

from mdt.bot.card import Card, Field, Form, Section, lines, split
from mdt.bot.slack import Json
from mdt.bot.slack.blocks import ROOM, USER_ID, blocks, plain
from mdt.bot.slack.inbound import uploads_of
from mdt.case.events import Upload
from mdt.case.passages import passages

LONGEST_INPUT = 3000
LONGEST_OPTION = 75
MAX_RADIO_BUTTONS = 5
PICKERS = {"person": ("users_select", "initial_user"), "date": ("datepicker", "initial_date")}


def modal(shown: Card | Form, channel: str) -> Json:
    if isinstance(shown, Card):
        title = shown.persona.title if shown.persona else "MDT"
        body = [block for part in split(shown, ROOM) for block in blocks(part)]
        return {
            "type": "modal",
            "private_metadata": json.dumps({"channel": channel}),
            "title": plain(title, 24),
            "blocks": body,
        }
    intro = blocks(Card(sections=(Section("", shown.intro),))) if shown.intro else []
    # A modal keeps its id when one form follows another in it, so each form has its own.
    origin = {"channel": channel, "value": shown.value, "form": secrets.token_hex(4)}
    return {
        "type": "modal",
        "callback_id": shown.action,
        "private_metadata": json.dumps(origin),
        "title": plain(shown.title, 24),
        "submit": plain(shown.submit, 24),
        "blocks": intro + [block for field in _hinted(shown) for block in _inputs(field)],
    }


def submitted(view: Json) -> tuple[dict[str, str], tuple[Upload, ...]]:
    """Each field's value, with the parts of a long one joined again, and the files."""
    values: dict[str, list[str]] = {}
    uploads: tuple[Upload, ...] = ()
    for block_id, elements in sorted(view["state"]["values"].items()):
        for state in elements.values():
            picked = state.get("selected_user") or state.get("selected_date")
            typed = picked or (state.get("selected_option") or state).get("value") or ""
            values.setdefault(block_id.partition("+")[0], []).append(typed)
            uploads += uploads_of(state)
    return {name: lines(parts) for name, parts in values.items()}, uploads


def _hinted(form: Form) -> list[Field]:
    """Returns the fields, with the first text box saying where text that does not fit can go."""
    fields = list(form.fields)
    box = next((field for field in fields if field.kind == "text"), None)
    if box and any(field.kind == "files" for field in fields):
        hint = f"{box.hint} Slack takes {LONGEST_INPUT:,} characters here: attach more as a file."
        fields[fields.index(box)] = replace(box, hint=hint.strip())
    return fields


def _inputs(field: Field) -> list[Json]:
    if field.kind == "files":
        return [_input(field, {"type": "file_input"})]
    if field.kind == "choice":
        return _choice(field)
    if field.kind in PICKERS:
        kind, initial = PICKERS[field.kind]
        shown = field.initial and (field.kind == "date" or USER_ID.fullmatch(field.initial))
        return [_input(field, {"type": kind} | ({initial: field.initial} if shown else {}))]
    box = {"type": "plain_text_input", "multiline": field.kind == "text"}
    first, *rest = passages(field.initial, LONGEST_INPUT) or [""]
    more = (
        _input(
            Field(f"{field.name}+{n:02}", "(continued)", optional=True),
            box | {"initial_value": text},
        )
        for n, text in enumerate(rest, 1)
    )
    return [_input(field, box | ({"initial_value": first} if first else {})), *more]


def _choice(field: Field) -> list[Json]:
    """An option too long for Slack's list is shown whole above it."""
    too_long = any(len(text) > LONGEST_OPTION for text in field.choices.values())
    labels = {
        key: f"{number}) {text}" if too_long else text
        for number, (key, text) in enumerate(field.choices.items(), 1)
    }
    options = [{"text": plain(text, LONGEST_OPTION), "value": key} for key, text in labels.items()]
    kind = "radio_buttons" if len(options) <= MAX_RADIO_BUTTONS else "static_select"
    chosen = next(({"initial_option": o} for o in options if o["value"] == field.initial), {})
    whole = Card(sections=tuple(Section("", text) for text in labels.values()))
    above = blocks(whole) if too_long else []
    return [*above, _input(field, {"type": kind, "options": options, **chosen})]


def _input(field: Field, element: Json) -> Json:
    return {
        "type": "input",
        "block_id": field.name,
        "label": plain(field.label, 2000),
        "optional": field.optional,
        "element": element | {"action_id": field.name},
    } | ({"hint": plain(field.hint, 2000)} if field.hint else {})
