"""Changes a valid input a little, in ways that keep enough of its structure to reach deep code."""

import json
import re
from io import BytesIO
from zipfile import ZipFile

from hypothesis import strategies as st
from lxml import etree

from tests.chart.readers.files import zipped

DICE = st.randoms(use_true_random=True)
"""Seeded by Hypothesis, and much quicker than drawing each choice from it."""

ODD = [
    *["", " ", "\n", "\r", "\t", "0", "-1", "1.5", "1,234", "1e999", "NaN", "9" * 30, "9" * 400],
    *["²", "٣", "İ", "ß", "ﬁ", "é", "😀", "\u2028", "\ufeff", "\u200b", "\x85", "true", "null"],
    *["0001-01-01", "9999-12-31", "2024-02-30", "29/02", "00/00/00", "24:60", "20261302"],
    *["0001-01-01T00:00+14:00", "2026-11-02T09:00+99:99", "31 Dec 9999 23:59", "1/1/0000"],
    *["[struck out: ", "[NAME_1]", *"<>&|^~\\\"'{}[]()#%*+,./:;=?@_-"],
]
TOKEN = re.compile(r"\d+|[^\W\d]+|\s+|.", re.DOTALL)


def text(dice, original, words=()):
    """Replaces, inserts, drops, copies or repeats a few tokens."""
    tokens = TOKEN.findall(original) or [""]
    for _ in range(dice.randint(1, 5)):
        at, other = dice.randrange(len(tokens) + 1), dice.randrange(len(tokens) + 1)
        new = dice.choice(
            [
                [dice.choice(ODD)],
                [dice.choice(words or ODD)],
                [],
                tokens[other : other + dice.randint(1, 12)],
                tokens[at : at + dice.randint(1, 4)] * dice.randint(2, 30),
            ]
        )
        tokens[at : at + dice.choice([0, 1, 1, 3])] = new
    return "".join(tokens)


def binary(dice, original):
    at, other = dice.randrange(len(original)), dice.randrange(len(original))
    new = dice.choice([b"", dice.randbytes(3), original[other : other + 40]])
    return original[:at] + new + original[at + dice.choice([0, len(new), len(original)]) :]


def tree(dice, original, *, keep_types=False):
    """A copy of a JSON value with a few members changed. With `keep_types`, only its texts and
    the lengths of its lists change."""
    root = [json.loads(json.dumps(original))]
    for _ in range(dice.randint(1, 3)):
        if not (places := list(_places(root[0]))):
            break
        parent, key = dice.choice(places)
        value = parent[key]
        if isinstance(value, str) and (keep_types or dice.random() < 0.5):
            parent[key] = dice.choice([text(dice, value), dice.choice(ODD)])
        elif keep_types:
            parent[key] = value * dice.randrange(3) if isinstance(value, list) else value
        elif dice.random() < 0.3:
            del parent[key]
        else:
            holder, name = dice.choice(places)
            others = [None, True, -1, 1e308, float("nan"), 10**400, [], {}, [value], holder[name]]
            parent[key] = json.loads(json.dumps(dice.choice(others)))
    return root[0]


def _places(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from _places(node[key])


def xml(dice, original):
    """Well-formed XML, with a few elements dropped, moved, renamed or given other values."""
    root = etree.fromstring(original)
    elements = list(root.iter("{*}*"))
    for _ in range(dice.randint(1, 4)):
        element, other = dice.choice(elements), dice.choice(elements)
        change = dice.randrange(6)
        if change < 2 and element.keys():
            element.set(dice.choice(element.keys()), dice.choice(ODD))
        elif change == 2 and element.keys():
            del element.attrib[dice.choice(element.keys())]
        elif change == 3 and element.getparent() is not None:
            element.getparent().remove(element)
        elif change == 4:
            element.append(etree.fromstring(etree.tostring(other, with_tail=False)))
        else:
            element.text = text(dice, element.text or "")
    return etree.tostring(root)


def office(dice, original):
    """A Word or Excel file with one of the parts that hold its content changed."""
    with ZipFile(BytesIO(original)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts = {name: part for name, part in parts.items() if "stylesWithEffects" not in name}
    content = [n for n in parts if re.search(r"document|sheet\d|workbook|Strings|xl/styles", n)]
    name = dice.choice(content)
    return zipped(parts | {name: xml(dice, parts[name])})
