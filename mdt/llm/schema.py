"""A reply type as a JSON schema that every endpoint accepts, and a model's text as that type."""

import json
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from mdt.case.values import Value
from mdt.llm.call import Call, R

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
REASONING = re.compile(r"\A.*</(think|thinking|reasoning)>", re.DOTALL)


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
    """Raises ValueError unless the text, less reasoning and code fences, is a valid reply."""
    if not text.lstrip().startswith("{"):
        text = REASONING.sub("", text)
    before, brace, rest = text.partition("{")
    if "<think" in before:
        raise ValueError("the reply ends inside its reasoning")
    data, _ = json.JSONDecoder(strict=False).raw_decode(brace + rest)

    def tidy(value: object, field: Json, name: str) -> object:
        members = _members(call, field)
        node = next((m for m in members if m["type"] == JSON_TYPES.get(type(value))), members[0])
        match value, node["type"]:
            case dict(given), "object":
                return {
                    key: tidy(given[key], inner, key)
                    for key, inner in _fields(call, node).items()
                    if key in given and (given[key] is not None or key in node.get("required", ()))
                }
            case list(items), "array":
                return [tidy(item, node["items"], name) for item in items]
            case str(words), "string" if allowed := _allowed(call, node, name):
                return _chosen(words, allowed)
            case str(words), "string":
                # llama.cpp ends a field at its bound, in the middle of a word if need be.
                cut = CUT if bound and len(words) >= _bounds(node, bound)["maxLength"] else ""
                storable = words.replace("\0", "").encode(errors="replace").decode()
                return REASONING.sub("", storable).strip() + cut
        return value

    return call.reply.model_validate(tidy(data, _pydantic_schema(call.reply), ""))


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


def _chosen(value: str, allowed: Sequence[str]) -> str:
    """Allows for endpoints that do not enforce enums: `b` and `B. Ceftriaxone` are `B`."""
    if value in allowed:
        return value
    for choice in allowed:
        if re.match(rf"\s*\(?{re.escape(choice)}\s*([.):]|$)", value, re.IGNORECASE):
            return choice
    raise ValueError("not one of the choices")
