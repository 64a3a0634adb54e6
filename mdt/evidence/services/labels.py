"""The safety sections of one drug's US label, from openFDA."""

import json
import re
import tomllib
from collections.abc import Iterator
from functools import cache
from http import HTTPStatus
from importlib.resources import files
from itertools import takewhile
from typing import Any
from urllib.parse import quote

from mdt.case.values import Source, Value
from mdt.evidence.services.service import (
    MAX_PAGES,
    MAX_SOURCE_CHARACTERS,
    OPERATORS,
    Service,
    excerpt,
)

Label = dict[str, Any]

_PAGE_SIZE = 10
# For each source, its sections. An over-the-counter label has the later fields instead.
_SOURCES: dict[str, dict[str, tuple[str, ...]]] = {
    "warnings and contraindications": {
        "Boxed warning": ("boxed_warning",),
        "Contraindications": ("contraindications", "do_not_use"),
        "Warnings": ("warnings_and_cautions", "warnings"),
    },
    "interactions": {"Interactions": ("drug_interactions", "ask_doctor_or_pharmacist")},
    "dosing": {"Dosing": ("dosage_and_administration",)},
}


class _Naming(Value):
    """labels.toml, which explains the fields."""

    ignored: str
    salt: str
    local_routes: frozenset[str]
    routes: dict[str, str]
    us_names: dict[str, str]


@cache
def _naming() -> _Naming:
    return _Naming(**tomllib.loads(files(__package__).joinpath("labels.toml").read_text("utf-8")))


class DrugLabels(Service):
    name = "openFDA"
    default_url = "https://api.fda.gov"
    # In any day and any minute: 1,000 and 40 requests, or 120,000 and 240 with a key.
    rates = ((500, 86_400), (10, 20))
    rates_with_key = ((60_000, 86_400), (40, 12))

    def _means_no_match(self, status: int, body: bytes) -> bool:
        return status == HTTPStatus.NOT_FOUND and b'"NOT_FOUND"' in body

    async def _find(self, words: list[str]) -> list[Source]:
        # A label is for one drug, so only the first alternative is looked up.
        words = list(takewhile(lambda word: word not in OPERATORS, words))
        if not (drug := _drug(words)):
            return []
        routes = {_naming().routes[word] for word in words if word in _naming().routes}
        labels: list[Label] = []
        for search in _searches(drug):
            for page in range(MAX_PAGES):
                query = {"search": search, "limit": str(_PAGE_SIZE), "skip": str(page * _PAGE_SIZE)}
                reply = json.loads(await self._get("/drug/label.json", query))
                if reply.get("error", {}).get("code") == "NOT_FOUND":
                    break
                labels += [label for label in reply["results"] if _is_for(drug, label)]
                if suitable := [label for label in labels if _suits(routes, label)]:
                    return _sources(max(suitable, key=_merit))
                if (page + 1) * _PAGE_SIZE >= reply["meta"]["results"]["total"]:
                    break
        return _sources(max(labels, key=_merit)) if labels and not routes else []


def _drug(words: list[str]) -> list[str]:
    naming = _naming()
    ignored = {*naming.ignored.split(), *naming.routes}
    named = [naming.us_names.get(w, w) for w in words if w not in ignored and not w[0].isdigit()]
    return _words(" ".join(named))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _searches(drug: list[str]) -> Iterator[str]:
    """Yields the queries to try: the exact name first, since a drug can be in many mixtures."""
    name = " ".join(drug)
    spellings = (name.upper(), f"{name.upper()} HYDROCHLORIDE")
    yield " OR ".join(f'openfda.generic_name.exact:"{spelling}"' for spelling in spellings)
    every_word = " AND ".join(f'openfda.substance_name:"{word}"' for word in drug)
    yield f'({every_word}) OR openfda.brand_name:"{name}"'


def _is_for(drug: list[str], label: Label) -> bool:
    """Whether the label is for this drug alone. A combination needs its brand or all its parts."""
    names = label.get("openfda", {})
    substances = [_words(substance) for substance in names.get("substance_name", [])]
    mentioned = {word for substance in substances for word in substance}
    if set(drug) <= mentioned:
        return all(_active_part(substance) <= set(drug) for substance in substances) or (
            len(substances) == 1 and drug in map(_words, names.get("generic_name", []))
        )
    return drug in map(_words, names.get("brand_name", []) + names.get("generic_name", []))


def _active_part(substance: list[str]) -> set[str]:
    first, *rest = substance
    if first in ("sodium", "potassium", "calcium", "magnesium"):
        return set(substance)
    return {first, *(word for word in rest if not re.fullmatch(_naming().salt, word))}


def _suits(wanted: set[str], label: Label) -> bool:
    routes = set(label["openfda"].get("route", ["unstated"]))
    return bool(routes & wanted if wanted else routes - _naming().local_routes)


def _merit(label: Label) -> tuple[bool, str]:
    """Ranks a prescription label above an over-the-counter one, and then the newest first."""
    return "contraindications" in label, label.get("effective_time", "")


def _sources(label: Label) -> list[Source]:
    names = label["openfda"]
    drug = (names.get("generic_name") or names["brand_name"])[0].lower()
    details = [*names.get("brand_name", [])[:1], *map(str.lower, names.get("route", []))]
    details += filter(None, [label.get("effective_time", "")[:4]])
    url = (
        f"https://dailymed.nlm.nih.gov/dailymed/lookup.cfm?setid={quote(label['set_id'], safe='')}"
    )
    return [
        Source(title=f"US label for {drug} ({', '.join(details)}): {topic}", text=text, url=url)
        for topic, sections in _SOURCES.items()
        if (text := _sections(label, sections))
    ]


def _sections(label: Label, sections: dict[str, tuple[str, ...]]) -> str:
    """Returns each of the sections that the label has. A short one leaves its room to the rest."""
    texts = [
        f"{heading}: {' '.join(label[field])}"
        for heading, fields in sections.items()
        if (field := next(filter(label.get, fields), None))
    ]
    room, fitted = MAX_SOURCE_CHARACTERS + 1, {}
    for done, text in enumerate(sorted(texts, key=len)):
        fitted[text] = excerpt(text, room // (len(texts) - done) - 1)
        room -= len(fitted[text]) + 1
    return "\n".join(fitted[text] for text in texts)
