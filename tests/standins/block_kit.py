"""Block Kit's documented limits, and what a reader would see of some blocks."""

import json


class Refused(Exception):
    """Carries the error code that Slack would answer with."""


def check(blocks, most=50):
    _require(0 < len(blocks) <= most)
    ids = [block["block_id"] for block in blocks if "block_id" in block]
    _require(len(ids) == len(set(ids)) and all(len(id) <= 255 for id in ids))
    if most == 50 and len(json.dumps(blocks, ensure_ascii=False)) > 13_000:
        raise Refused("msg_blocks_too_long")
    for node in nodes(blocks):
        match node.get("type"):
            case "plain_text" | "mrkdwn":
                _require(0 < len(node["text"]) <= 3000)
            case "text" | "link":
                _require(node["text"])
            case "button":
                _require(
                    len(node["text"]["text"]) <= 75 and 0 < len(node.get("value", " ")) <= 2000
                )
            case "actions":
                actions = [element["action_id"] for element in node["elements"]]
                _require(0 < len(actions) == len(set(actions)) <= 25)
            case "plain_text_input":
                _require(len(node.get("initial_value", "")) <= 3000)
            case "radio_buttons" | "static_select" as kind:
                _require(0 < len(node["options"]) <= (10 if kind == "radio_buttons" else 100))
                _require(all(len(option["text"]["text"]) <= 75 for option in node["options"]))


def check_view(view):
    check(view["blocks"], most=100)
    _require(len(view.get("private_metadata", "")) <= 3000)
    _require(all(len(view[part]["text"]) <= 24 for part in ("title", "submit") if part in view))
    _require("submit" in view or all(block["type"] != "input" for block in view["blocks"]))


def nodes(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from nodes(item)


def words(blocks):
    texts = (
        "".join(node["text"] for node in nodes(block) if isinstance(node.get("text"), str))
        for block in blocks
        if block["type"] != "actions"
    )
    return "\n".join(filter(None, texts))


def buttons(blocks):
    return {node["text"]["text"]: node for node in nodes(blocks) if node.get("type") == "button"}


def values(blocks, kind, name):
    return tuple(node[name] for node in nodes(blocks) if node.get("type") == kind)


def _require(holds):
    if not holds:
        raise Refused("invalid_blocks")
