"""Identifiers known by their shape or label: phones, record numbers and postcodes."""

import re
from collections.abc import Container, Iterator

from mdt.safety.identifiers.masked_text import Span, after, before
from mdt.safety.identifiers.vocabulary import pattern

_AMOUNT = (
    r"[ \t]?(?:%|[x×] ?10|/ ?(?:{unit}|mcl|ul|µl|μl|mm3|hpf|min)\b"
    r"|(?:{unit}|{duration})\b(?![:/]\s))"
)
_NUMBER_WORD = r"(?:(?:number|num|nr|no|id|code)\b\.?|n[°º]|#)"
_LABELLED = (
    rf"(?<![\w/])(?:{{number_label}}|{{number_subject}}[ \t.]{{0,2}}{_NUMBER_WORD})(?![a-z])"
    rf"(?:[ \t:=.(*_-]{{0,4}}(?:{_NUMBER_WORD}|(?:is|ending|ending in)\b)){{0,3}}"
    r"[\s:=.(*_\"|,-]{0,6}"
    r"(?P<key>(?:(?-i:[A-Z]{2}) (?=\d\d))?"
    r"(?=[a-z/-]{0,12}\d)[a-z0-9]{1,24}"
    r"(?:[-/][a-z0-9]{1,12}|\.\d{3}){0,6}"
    r"(?:(?<!\d{6}) \d{2,6}(?![\w/:%]|[.-]\w| (?:y|[mf]\b))){0,4})(?!\w|\.\d)"
)
# Whatever it numbers, a long code after "no." is a reference.
_NUMBERED = (
    r"(?<=[^\W\d])(?: (?:(?:no|n|nr|num|ref)[.:]|number|n[°º]|(?=#))|nummer|nr\.)[ :]{0,3}"
    r"(?P<key>(?:# ?)?(?=(?:[a-z/-]{0,8}\d){5})[a-z0-9]{1,24}"
    r"(?:[-/][a-z0-9]{1,12}){0,6})(?!\w|[.,]\d)"
)
_DICTATED = (
    rf"\b(?:{{number_label}}|{{phone_label}}|{{number_subject}} number)"
    rf"(?: {_NUMBER_WORD})?:?(?: is| on)? "
    r"(?P<key>(?:(?:\d|{digit})[ -]){4,20}(?:\d|{digit}))(?![\w/]|\.\d)"
)
_SPELLED_OUT = r"\b(?P<key>(?:{digit},? ){6,20}{digit})\b"
_PHONE_LABELLED = (
    rf"\b{{phone_label}}(?![a-z])(?:[ \t.]{{0,2}}{_NUMBER_WORD})?[ \t:.#]{{0,4}}"
    r"(?:me )?(?:(?:is|on|at) )?"
    r"(?P<key>[+(]?\d{1,12}(?:[ ().-]{1,2}\d{2,8}){0,5})(?![\w/°]|[.:]\d| y[eor]|-y)"
)
_PHONES = (
    r"\+\d{1,3}[ .-]?(?:\(\d{1,4}\)[ .-]?)?\d(?:[ -]?\d){6,11}",
    r"(?:1[ -])?\(\d{2,5}\)[ -]?\d{3,5}[ .-]?\d{3,4}",
    r"(?:1[.-])?\d{3}[.-]\d{3}[.-]\d{4}(?: x\d{3,5})?",
    r"0[1-9]\d{0,3}[ /-]\d{3,8}(?:[ -]\d{3,4})?",
    r"0[1-9](?:[ .]\d\d){4}",
)
# A dose, a pressure, an age, a gestation, a parity.
_FACT = r"\d{1,5}{unit}|\d{2,3}/\d{2,3}|\d+-?{years_old}[mf]?|\d\d?w(?:ks?)?\dd?|g\d\d?p\d{1,4}"
_DOSE_TIMES = r"(?:[0-2]\d[0-5][05][ /-]?)+"
_CODE = r"(?<![\w.-])#?[a-z0-9]{1,40}(?:-[a-z0-9]{1,40}){0,6}(?!\w|\.\d)"
_POSTCODES = (
    r"[a-z]{1,2}\d[a-z\d]? ?\d(?!(?-i:st|nd|rd|th)|ug|hr|yr|ln|pp)[abd-hjlnp-uw-z]{2}",  # UK
    r"(?<=eircode )[a-z]\d\d ?[a-z\d]{4}",
    r"(?-i:[A-Z]\d[A-Z] \d[A-Z]\d)",  # Canada
    r"(?-i:[A-Z]\d\d [A-Z](?=[A-Z]{0,2}\d)[A-Z\d]{2}[A-Z](?<!HER2))",  # Ireland
)


def code_key(code: str) -> str:
    return re.sub(r"[\W_]", "", code).casefold()


def code_span(found: re.Match[str], kind: str, group: int | str = 0) -> Span:
    key = code_key(found[group])
    # The last nine digits are the same with and without a country code.
    return Span(*found.span(group), kind, key[-9:] if kind == "PHONE" else key)


def is_amount(found: re.Match[str]) -> bool:
    return pattern(_AMOUNT).match(after(found)) is not None


def _is_result(found: re.Match[str]) -> bool:
    lead = (
        r"\b{measure}\b(?:\W{1,4}(?:of|is|was|to|from|at|now|level|rose|fell))*\W{0,4}$"
        r"|[<>$£€] ?$|chr\w\w?:$"
    )
    return is_amount(found) or pattern(lead).search(before(found, 40)) is not None


def labelled(text: str) -> Iterator[Span]:
    for shape in (_DICTATED, _SPELLED_OUT):
        for found in pattern(shape).finditer(text):
            yield code_span(found, "NUMBER", "key")
    for kind, shape in (("PHONE", _PHONE_LABELLED), ("NUMBER", _LABELLED), ("NUMBER", _NUMBERED)):
        for found in pattern(shape).finditer(text):
            if _is_reference(found) and not (shape is _NUMBERED and _is_quantity(found)):
                yield code_span(found, kind, "key")


def _is_quantity(found: re.Match[str]) -> bool:
    """Copy number 120000, but also trial no. NCT04294810, which names no person."""
    return _is_result(found) or pattern(r"{catalogue}-?\d+").fullmatch(found["key"]) is not None


def _is_reference(found: re.Match[str]) -> bool:
    value = found["key"]
    label = found[0].removesuffix(value)
    is_date = re.fullmatch(r"\d{1,4}([-/])\w{1,3}\1\d\d(?:\d\d)?", value)
    is_fact = pattern(_FACT).fullmatch(value)
    if is_date or is_fact or len(code_key(value)) < 4 or (len(value) < 7 and is_amount(found)):
        return False
    # "Policy 2019" and "serial 12-lead" need a colon or a "no" to be identifiers.
    if re.search(r"(?i)[:#]|no\b|number|bleep|pager|mrn|id\b|ending|four|safe", label):
        return True
    is_extension = label.lower().startswith("ext") and value.isdigit()
    is_reading = re.fullmatch(r"\d{1,3}[-/]\d{1,3}|\d{1,4}\D*|\D+\d{1,2}", value)
    return is_extension or not is_reading


def shaped(text: str, learned: Container[str]) -> Iterator[Span]:
    """Numbers with no label. `learned` holds the keys of those met before."""
    for found in pattern(rf"(?<![\w.+/-])(?:{'|'.join(_PHONES)})(?!\w|[.:]\d)").finditer(text):
        if len(code_key(found[0])) >= 9 and not re.fullmatch(_DOSE_TIMES, found[0]):
            yield code_span(found, "PHONE")
    for found in pattern(r"(?<![\w.])(?<!\d )\d{3,4} \d{3,5} \d{3,4}(?!\w|[ .]\d)").finditer(text):
        if len(found[0]) > 11 and not (_is_result(found) or re.fullmatch(_DOSE_TIMES, found[0])):
            yield code_span(found, "NUMBER")
    for found in pattern(rf"\b(?:{'|'.join(_POSTCODES)})\b").finditer(text):
        yield code_span(found, "ADDRESS")
    zip_code = r"\b(?:(?-i:{state}),?|zip(?: ?code)?\W{0,2}|postcode:?) (\d{5}(?:-\d{4})?)\b"
    for found in pattern(zip_code).finditer(text):
        if not is_amount(found):
            yield code_span(found, "ADDRESS", 1)
    for found in pattern(_CODE).finditer(text):
        if len(found[0]) < 5 or found[0].isalpha():
            continue
        kinds = [k for k in ("NUMBER", "PHONE") if f"{k}:{code_span(found, k).key}" in learned]
        if (kinds or _is_long(found[0])) and not _is_result(found):
            yield code_span(found, kinds[0] if kinds else "NUMBER")


def _is_long(code: str) -> bool:
    """Whether it has so many digits in a row that it is a reference. The tagger judges the rest."""
    is_catalogued = pattern(r"{catalogue}-?\d+|[acgt]\d+[acgt]|\d+{unit}").fullmatch(code)
    is_round = code.endswith("000")
    return re.search(r"\d{7}", code) is not None and not (is_catalogued or is_round)
