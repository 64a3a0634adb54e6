"""What the lists, the cues and its own spelling say of a word."""

import re
from functools import cache

from mdt.safety.identifiers.masked_text import KIND_OF_MARK
from mdt.safety.identifiers.vocabulary import WORD, cues, fold, is_clipped, listed, terms

_LISTS = ("english", "rare", "clinical", "drugs", "regions", "eponyms", "given", "family")
_ORDINARY = frozenset({"english", "clinical", "drugs", "shorthand", "stop", "service", "unit"})
# Endings of drugs, specialties and diseases that are newer than the lists.
_CLINICAL_ENDING = (
    r"(?:mab|nib|parib|ciclib|gliflozin|gliptin|tide|vir|xaban|statin|sartan|pril|olol|azole|mycin"
    r"|cillin|ology|ological|iatry|iatrics?|itis|osis|a?emia|pathy|ectomy|otomy|ostomy|plasty|scopy"
    r"|aemic|therapy|surgery|surgical|vascular|graphy)$"
)
# How a word of the ward looks when no list holds it: desaturated, anuric, periarrest.
_COINED = (
    r"^(?:hyp[eo]|tachy|brady|normo|peri|post|non|anti|dys|poly|intra|supra|neuro|cardio)\w{4}"
    r"|\w{4}(?:ed|ing|ive|ble|ous|ly|tion|ment|ial|ical|ile|ised|[^vcjz]ic)$"
)


@cache
def phrases() -> dict[str, dict[tuple[str, ...], set[str]]]:
    """For each first word, the cue phrases that start with it and the lists that hold them."""
    index: dict[str, dict[tuple[str, ...], set[str]]] = {}
    for name, entries in cues().items():
        for phrase in entries:
            keys = tuple(map(fold, re.findall(WORD, phrase)))
            index.setdefault(keys[0], {}).setdefault(keys, set()).add(name)
    return index


def tags_of(key: str) -> frozenset[str]:
    if kind := KIND_OF_MARK.get(key[:1]):
        return frozenset({kind})
    tags = {name for name in _LISTS if key in listed(name)}
    tags |= {name for name, entries in terms().items() if key in entries}
    tags |= phrases().get(key, {}).get((key,), set())
    if "-" in key:
        tags |= _compound_tags(key.split("-")[:4])
    if "brand" in tags:
        tags |= {"drugs", "given"}
    if "forename" in tags:
        tags = tags - {"english", "clinical", "rare"} | {"given"}
    if "person_abroad" in tags:
        tags.add("person")
    if tags & {"given", "family"}:
        tags.add("name")
    elif re.search(_CLINICAL_ENDING, key[-10:]):
        tags.add("clinical")
    elif re.search(_COINED, key[:40]):
        tags.add("coined")
    if tags & _ORDINARY:
        tags.add("ordinary")
    elif "name" not in tags and len(key) > 4 and is_clipped(key):
        tags.add("coined")
    if "eponyms" in tags:
        tags.add("eponym")
    if re.fullmatch(r"[^\W\d_]+(?:['-][^\W\d_]+)*", key):
        tags.add("letters")
    return frozenset(tags)


def _compound_tags(keys: list[str]) -> set[str]:
    parts = [tags_of(key) for key in keys]
    pair = tuple(keys[:2])
    is_phrase = "eponym_phrase" in phrases().get(keys[0], {}).get(pair, ())
    if is_phrase or " ".join(pair) in listed("eponyms"):
        return {"eponym_phrase", "eponym"}
    if any("ordinary" in part and not part & {"name", "scenery"} for part in parts):
        return {"english"}
    tags = set(parts[0] & {"given", "family"} | parts[-1] & {"family"})
    if all("ordinary" in part for part in parts):
        tags.add("english")
    if all("eponym" in part for part in parts):
        tags.add("eponym")
    return tags
