"""Teams's documented limits on a message, and what a reader would see of an Adaptive Card."""

import json

from tests.standins.block_kit import nodes

LARGEST_MESSAGE = 80_000
"""Bytes of UTF-16. Microsoft says about 100 KB, and advises staying under 80."""
ADAPTIVE = "application/vnd.microsoft.card.adaptive"


def size(activity):
    return len(json.dumps(activity, ensure_ascii=False).encode("utf-16-le"))


def check(card):
    """A TextBlock or a FactSet would be read as Markdown, so only a mention may be in one."""
    assert card["type"] == "AdaptiveCard" and card["version"] == "1.5" and card["body"]
    assert sum(action.get("mode") != "secondary" for action in card["actions"]) <= 6
    named = [entity["text"] for entity in card["msteams"].get("entities", ())]
    assert [n["text"] for n in nodes(card["body"]) if n.get("type") == "TextBlock"] == named
    ids = [node["id"] for node in nodes(card["body"]) if "id" in node]
    assert len(ids) == len(set(ids))
    for node in nodes(card["body"]):
        assert node.get("type") != "FactSet"
        assert "{{DATE" not in node.get("text", "") and "{{TIME" not in node.get("text", "")
    return card


def card_of(activity):
    cards = (a["content"] for a in activity.get("attachments", ()) if a["contentType"] == ADAPTIVE)
    return next(cards, {"body": [], "actions": []})


def words(blocks):
    rows = []
    for node in nodes(blocks):
        if node.get("type") == "RichTextBlock":
            rows.append("".join(run["text"] for run in node["inlines"]))
        elif node.get("type", "").startswith("Input."):
            rows += [node["label"], *(choice["title"] for choice in node.get("choices", ()))]
    return "\n".join(rows)


def spoken(card):
    """Who speaks and what they say. The byline follows the title, as it does on other chats."""
    if not card["body"] or card["body"][0]["type"] != "ColumnSet":
        return "", words(card["body"])
    head, *body = card["body"]
    name, *byline = head["columns"][1]["items"]
    titled = int(any(node.get("size") in ("Medium", "Large") for node in nodes(body[:1])))
    return words(name).removesuffix(" (AI)"), words(body[:titled] + byline + body[titled:])


def mentions(card):
    entities = card.get("msteams", {}).get("entities", ())
    return tuple(entity["mentioned"]["id"].removeprefix("29:") for entity in entities)


def links(card):
    return tuple(n["url"] for n in nodes(card["body"]) if n.get("type") == "Action.OpenUrl")


def buttons(card):
    return {action["title"]: action for action in card["actions"]}


def inputs(card):
    return {n["id"]: n for n in nodes(card["body"]) if n.get("type", "").startswith("Input.")}


def errors(card):
    marked = (block for block in card["body"] if block.get("id", "").endswith("-error"))
    return {block["id"].removesuffix("-error"): words(block) for block in marked}
