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
# Names, not prose: bounded to a third of a prose field.
SHORT_FIELDS = {
    "name", "reason", "test", "tests", "cheaper", "vetoes", "invalid", "candidates",
    "question_fields", "option_fields",
}  # fmt: skip
# Enums of the reply types, which an endpoint that enforces no schema may capitalise.
LABELS = {
    "confidence", "verdict", "vote", "urgency", "contradicted", "consistent", "awaiting",
    "error_class",
}  # fmt: skip
REASONING = re.compile(r"\A.*</(think|thinking|reasoning)>", re.DOTALL)


def schema(call: Call[Value], bound: int | None) -> Json:
    """Every field required, no extras and no references: the subset that strict mode takes.

    Lengths are bounded only when `bound` is given, since Azure and Anthropic refuse bounds.
    """
    whole = _pydantic_schema(call.reply)

    def portable(node: Json, name: str) -> Json:
        if "$ref" in node:
            node = whole["$defs"][node["$ref"].rpartition("/")[2]]
        plain: Json = {"type": node["type"]}
        if node["type"] == "object":
            fields = [f for f in node["properties"] if f != "kind" and f not in call.omit]
            properties = {f: portable(node["properties"][f], f) for f in fields}
            return plain | {
                "properties": properties,
                "required": fields,
                "additionalProperties": False,
            }
        if node["type"] == "array":
            plain["items"] = portable(node["items"], name)
        elif allowed := node.get("enum") or call.choices.get(name):
            return plain | {"enum": list(allowed)}
        return plain | (_bounds(node, name, bound) if bound else {})

    return portable(whole, "")


@cache
def _pydantic_schema(reply: type[Value]) -> Json:
    return reply.model_json_schema()


def _bounds(node: Json, name: str, bound: int) -> Json:
    own = {key: value for key, value in node.items() if key.startswith(("min", "max"))}
    if node["type"] == "string":
        return own | {"maxLength": _longest(name, bound)}
    return own | ({"maxItems": MAX_ITEMS} if node["type"] == "array" else {})


def _longest(name: str, bound: int) -> int:
    return bound // 3 if name in SHORT_FIELDS else bound


def parse(call: Call[R], text: str, bound: int | None) -> R:
    """Raises ValueError unless the text, less reasoning and code fences, is a valid reply."""
    if not text.lstrip().startswith("{"):
        text = REASONING.sub("", text)
    before, brace, rest = text.partition("{")
    if "<think" in before:
        raise ValueError("the reply ends inside its reasoning")
    data, _ = json.JSONDecoder(strict=False).raw_decode(brace + rest)

    def tidy(value: object, name: str) -> object:
        match value:
            case dict():
                unwanted = {"kind", *call.omit}
                wanted = ((k, v) for k, v in value.items() if k not in unwanted and v is not None)
                return {key: tidy(item, key) for key, item in wanted}
            case list():
                return [tidy(item, name) for item in value]
            case str() if name in call.choices:
                return _chosen(value, call.choices[name])
            case str() if name in LABELS:
                return value.strip().lower()
            case str():
                # llama.cpp ends a field at its bound, in the middle of a word if need be.
                cut = CUT if bound and len(value) >= _longest(name, bound) else ""
                storable = value.replace("\0", "").encode(errors="replace").decode()
                return REASONING.sub("", storable).strip() + cut
        return value

    return call.reply.model_validate(tidy(data, ""))


def _chosen(value: str, allowed: Sequence[str]) -> str:
    """Allows for endpoints that do not enforce enums: `b` and `B. Ceftriaxone` are `B`."""
    for choice in allowed:
        if re.match(rf"\s*\(?{re.escape(choice)}\s*([.):]|$)", value, re.IGNORECASE):
            return choice
    raise ValueError("not one of the choices")
