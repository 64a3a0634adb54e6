"""A reply type as a JSON schema that every endpoint accepts, and a model's text as that type."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from mdt.case.values import Value
from mdt.llm.call import Call, R
from mdt.llm.reasoning import final_object, without_reasoning

Json = dict[str, Any]

CUT = "… [cut]"
MAX_ITEMS = 5
BOUNDS = {
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
}
JSON_TYPES = {dict: "object", list: "array", str: "string", int: "integer", type(None): "null"}
SYNONYMS = {"medium": "moderate", "true": "yes", "false": "no"}
"""What models write for a choice of ours when nothing holds them to the schema."""


def schema(call: Call[Value], bound: int | None) -> Json:
    """Returns the reply's schema with every field required, no extras and no references.

    That is the subset that strict mode takes. A union offers its first member, and null if it is
    optional. Lengths are bounded only when `bound` is given, since Azure and Anthropic refuse
    bounds; an array then has `MAX_ITEMS` unless its field gives its own `maxItems`.
    """

    def portable(field: Json, name: str) -> Json:
        node, *others = _members(call, field)
        plain: Json = {"type": node["type"]}
        if node["type"] == "object":
            fields = {key: portable(inner, key) for key, inner in _fields(call, node).items()}
            plain |= {"properties": fields, "required": list(fields), "additionalProperties": False}
        elif node["type"] == "array":
            plain["items"] = portable(node["items"], name)
        if allowed := _allowed(call, node, name):
            plain["enum"] = list(allowed)
        elif bound:
            plain |= _bounds(node, bound)
        if any(other["type"] == "null" for other in others):
            return {"anyOf": [plain, {"type": "null"}]}
        return plain

    return portable(_pydantic_schema(call.reply), "")


def parse(call: Call[R], text: str, bound: int | None) -> R:
    """Returns the final answer in a model's text. Raises ValueError, which says what is wrong.

    It allows for endpoints that enforce no schema, where the meaning is plain: a list where text
    was asked for, one item for a list, or a choice in other letters.
    """

    def tidy(value: object, field: Json, name: str) -> object:
        node = _member_for(value, _members(call, field))
        match value, node["type"]:
            case dict(given), "object":
                return {
                    key: tidy(given[key], inner, key)
                    for key, inner in _fields(call, node).items()
                    if key in given and (given[key] is not None or key in node.get("required", ()))
                }
            case list(items), "array":
                return [tidy(item, node["items"], name) for item in items]
            case _, "array":
                return [tidy(value, node["items"], name)] if value else []
            case list([_, _, *_]), "string" if _allowed(call, node, name):
                raise ValueError(f"{name} must be one choice, not a list")
            case _, "string" if allowed := _allowed(call, node, name):
                return _chosen(_as_text(value), allowed, name)
            case _, "string" if value is not None:
                words = _as_text(value)
                # llama.cpp ends a field at its bound, in the middle of a word if need be.
                cut = CUT if bound and len(words) >= _bounds(node, bound)["maxLength"] else ""
                storable = words.replace("\0", "").encode(errors="replace").decode()
                return without_reasoning(storable).strip() + cut
        return value

    whole = _pydantic_schema(call.reply)
    return call.reply.model_validate(tidy(final_object(text, _fields(call, whole)), whole, ""))


@cache
def _pydantic_schema(reply: type[Value]) -> Json:
    return reply.model_json_schema()


def _members(call: Call[Value], field: Json) -> list[Json]:
    """The types that a field may have, each with what the field itself says, such as a bound."""
    definitions = _pydantic_schema(call.reply).get("$defs", {})
    return [
        definitions.get(member.get("$ref", "").rpartition("/")[2], {}) | field | member
        for member in field.get("anyOf", [field])
    ]


def _member_for(value: object, members: list[Json]) -> Json:
    """The member of a union that the value is. Lines of text are text, not a list of objects."""
    by_type = {member["type"]: member for member in members}
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        return by_type.get("string", members[0])
    return by_type.get(JSON_TYPES.get(type(value)), members[0])


def _fields(call: Call[Value], node: Json) -> Json:
    """The fields that a model is to write. A constant, such as the type's tag, is not one."""
    return {
        name: field
        for name, field in node["properties"].items()
        if name not in call.omit and not ("const" in field and "default" in field)
    }


def _allowed(call: Call[Value], node: Json, name: str) -> Sequence[str]:
    """The values that a field is confined to. None at all means that any will do."""
    chosen = call.choices.get(name, ()) if node["type"] == "string" else ()
    return chosen or node.get("enum", ())


def _bounds(node: Json, bound: int) -> Json:
    usual = {"maxLength": bound // 3 if node.get("short") else bound, "maxItems": MAX_ITEMS}
    given = usual | node
    return {key: given[key] for key in BOUNDS.get(node["type"], ()) if key in given}


def _as_text(value: object, between: str = "\n") -> str:
    match value:
        case list():
            return between.join(_as_text(item, "; ") for item in value)
        case dict():
            return between.join(f"{key}: {_as_text(item, '; ')}" for key, item in value.items())
    return "" if value is None else str(value)


def _chosen(value: str, allowed: Sequence[str], name: str) -> str:
    """Returns the choice that is meant: `b` and `B. Ceftriaxone` are `B`."""
    if value in allowed:
        return value
    for said in (value, SYNONYMS.get(value.strip().lower(), "")):
        for choice in allowed:
            if re.match(rf"\s*(?:\(\s*)?{re.escape(choice)}\s*([.):]|$)", said, re.IGNORECASE):
                return choice
    raise ValueError(f"{name} must be one of: {', '.join(allowed)}")
