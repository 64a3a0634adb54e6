"""What a text says of each drug that it names: give it, stop it, allergic to it, and so on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from mdt.case.values import Assertion
from mdt.chart.assertion import REACH, Span, assertion, clauses, fold
from mdt.drugs import doses as dosing
from mdt.drugs.formulary import Drug, Formulary
from mdt.drugs.phrasing import choice, pattern

_SAME = {"give": "order", "switch": "stop"}


@dataclass
class Statement:
    """A drug's name in a clause, with the words between it and the drugs on either side.

    `intent` is a key of the `before`, `after` or `predicate` table in `phrasing.toml`, or "bare"
    for a drug that stands as an item of its own. `heading` is its list's, or its line's label.
    """

    drug: Drug
    plain: str
    name: Span
    clause: Span
    before: str
    after: str
    intent: str = ""
    cue: re.Match[str] | None = None
    heading: str = ""

    @property
    def is_order(self) -> bool:
        return self.intent in ("order", "proposed", "bare")

    @cached_property
    def doses(self) -> list[dosing.Dose]:
        earlier = self.plain[max(self.clause.start, self.name.start - REACH) : self.name.start]
        later = self.plain[self.name.end : min(self.clause.end, self.name.end + REACH)]
        all_day = pattern("in_driver").search(earlier) or pattern("mixed_all_day").match(later)
        return dosing.doses(self.before, self.after, all_day=bool(all_day))

    @cached_property
    def routes(self) -> frozenset[str]:
        lead = pattern("separator").split(self.before[-30:])[-1]
        return dosing.routes(lead + " " + pattern("other_route").split(self.after)[0])


def flatten(text: str) -> str:
    """Folded text in which "p.o." and "max." end no sentence. Positions do not move."""
    return pattern("abbreviation_stop").sub(" ", fold(text).replace("\t", " "))


def read(plain: str, formulary: Formulary) -> Iterator[list[Statement]]:
    """The statements of each clause of flattened text that names a drug."""
    names = list(formulary.find(plain))[::-1]
    heading = ""
    for clause in clauses(plain) if names else ():
        if re.search(r"\n\s*\n *$", plain[max(0, clause.start - 8) : clause.start]):
            heading = heading if pattern("bullet").match(plain, clause.start) else ""
        inside = []
        while names and names[-1][1] < clause.end:
            inside.append(names.pop())
        words = plain[clause.start : clause.end]
        if not inside and _is_heading(plain, clause):
            heading = words[-REACH:].strip("#*: ") + ":"
        elif re.match(r"[\w ]{1,30}:", words):
            heading = ""
        if inside:
            said = _statements(plain, clause, inside)
            for each in said:
                each.heading = heading or _label(plain, clause)
            yield _interpret(said, heading, plain)


def _label(plain: str, clause: Span) -> str:
    """The last label on the clause's line, such as "Postpartum:"."""
    line = plain[max(0, clause.start - REACH) : clause.start].rpartition("\n")[2]
    labels = pattern("label").findall(line + plain[clause.start : clause.end][:40])
    return labels[-1] if labels else ""


def _is_heading(plain: str, clause: Span) -> bool:
    words = plain[clause.start : clause.end].rstrip("* ")
    titled = pattern("title").fullmatch(words) and plain.startswith(("\n", "\r"), clause.end)
    return bool(titled) or words.endswith(":") or words.startswith("#")


def _statements(plain: str, clause: Span, names: list[tuple[Drug, int, int]]) -> list[Statement]:
    # "Lantus (insulin glargine) 10 units" names one drug, and the dose is its.
    merged: list[tuple[Drug, int, int]] = []
    for drug, start, end in names:
        if merged and drug is merged[-1][0] and plain[merged[-1][2] : start] in (" (", " ", "/"):
            start = merged.pop()[1]
        merged.append((drug, start, end))
    ends = [clause.start, *(end for _, _, end in merged)]
    starts = [*(start for _, start, _ in merged[1:]), clause.end]
    return [
        Statement(
            drug,
            plain,
            Span(start, end),
            clause,
            before=plain[max(earlier, start - REACH) : start],
            after=plain[end : min(later, end + REACH)],
        )
        for (drug, start, end), earlier, later in zip(merged, ends, starts, strict=False)
    ]


def _interpret(said: list[Statement], heading: str, plain: str) -> list[Statement]:
    """Sets the intent of each statement of a clause, under the heading of its list, if any."""
    previous, switching = None, False
    default = "allergy" if pattern("allergy_title").match(heading) else _meaning(_last_cue(heading))
    for each in said:
        each.cue = _last_cue(each.before)
        if switching and pattern("replaced_by").search(each.before):
            each.intent, switching = "order", False
        else:
            each.intent = _from_before(each, previous, default)
            switching |= bool(each.cue and each.cue.lastgroup == "switch")
        previous = each
    following = None
    for each in reversed(said):
        each.intent = _from_after(each, following, plain)
        if each.intent == "allergy" and _treats_the_reaction(each):
            each.intent = "bare"
        following = each
    if pattern("retracted").match(plain, said[-1].clause.end):
        for each in said:
            each.intent = "mention" if each.is_order and not each.doses else each.intent
    return said


def _from_before(each: Statement, previous: Statement | None, heading: str) -> str:
    """The intent that the words so far give, or "" if they give none."""
    if each.cue:
        intent, since = _meaning(each.cue), each.before[each.cue.end() :].lstrip(": -")
        if intent == "order" and pattern("prose").search(since) and not each.doses:
            return "mention"
        if intent not in ("taking", "order") and pattern("broken").search(since):
            return "" if each.doses or (":" in since and intent == "mention") else intent
        return intent
    if previous is None:
        return heading
    if each.doses and previous.intent in ("stop", "allergy", "mention"):
        in_list = pattern("listed").fullmatch(each.before) and "," not in each.before
        return previous.intent if in_list or (previous.doses and not _is_preamble(previous)) else ""
    carries = previous.intent in ("stop", "taking", "supposed", "mention")
    return previous.intent if carries or pattern("listed").fullmatch(each.before) else ""


def _is_preamble(each: Statement) -> bool:
    """In "instead of X 10 mg, Y 5 mg" the comma does not make a list."""
    return bool(each.cue and each.cue[0].startswith(("instead", "rather", "in place")))


def _treats_the_reaction(each: Statement) -> bool:
    """A reaction "after two doses of adrenaline" is no allergy to adrenaline."""
    stated = "allergic to" in each.before or "allergy" in each.before + each.after
    return "anaphylaxis treatments" in each.drug.kinds and not stated


def _from_after(each: Statement, following: Statement | None, plain: str) -> str:
    if found := choice("after").match(each.after):
        return _meaning(found)
    if each.intent in ("allergy", "tolerated", "stop", "supposed"):
        return each.intent
    if _is_working(each, following):
        return "mention"
    if following and pattern("arrow").fullmatch(each.after):
        return "stop"
    if following and not following.cue and not each.cue and not each.doses:
        joined = "paired" if following.intent in ("allergy", "tolerated") else "listed"
        if following.intent != "bare" and pattern(joined).fullmatch(each.after):
            return following.intent
    predicate = _predicate(each)
    if predicate == "stop" or (predicate and not each.intent):
        return predicate
    if (each.intent, predicate) in (("taking", "past"), ("proposed", "mention")):
        return predicate
    if each.intent == "order" and predicate == "mention" and not each.doses:
        return predicate
    return each.intent or ("bare" if _stands_alone(each, plain) else "mention")


def _is_working(each: Statement, following: Statement | None) -> bool:
    """Whether it is one side of an opioid conversion, with no verb to make it an order."""
    if each.cue and each.intent == "order":
        return False
    if pattern("converted").match(each.after):
        return True
    if "opioids" not in each.drug.kinds:
        return False
    is_source = following and "opioids" in following.drug.kinds and each.doses
    return bool(
        pattern("converted_to").search(each.before)
        or (is_source and pattern("equals").match(each.after))
    )


def _predicate(each: Statement) -> str:
    words = re.sub(r" ?\([^()]*\)(?= [a-z])", "", each.after)
    found = choice("predicate").search(words)
    if not found:
        return ""
    between = words[: found.start()]
    if pattern("aside").search(between.rstrip(" ,:(-")) or re.search(r"\band\b", between):
        return ""
    return "" if each.intent == "order" and len(between.split()) > 6 else _meaning(found)


def _stands_alone(each: Statement, plain: str) -> bool:
    """Whether the drug is an item, rather than a word in a sentence about it."""
    if pattern("prose").search(pattern("aside").split(each.after, maxsplit=1)[0]):
        return False
    if each.doses:
        return not pattern("prose").search(pattern("new_subject").split(each.before)[-1])
    if "?" in plain[each.clause.end - 1 : each.clause.end + 1]:
        return False
    if pattern("harm_after_aside").match(plain, each.name.end, each.clause.end):
        return False
    earlier = plain[max(each.clause.start, each.name.start - REACH) : each.name.start]
    return bool(
        pattern("bare_before").search(each.before)
        and (pattern("bare_after").match(each.after) or dosing.times_a_day(each.after[:40]))
        and not pattern("prose").search(each.before.rpartition(":")[2])
        and not pattern("discussing").search(earlier)
        and not pattern("discussing").search(re.split(r" (?:for|to|as|if) ", each.after)[0])
    )


def _last_cue(words: str) -> re.Match[str] | None:
    return next(reversed(list(choice("before").finditer(words))), None)


def _meaning(cue: re.Match[str] | None) -> str:
    name = (cue.lastgroup or "") if cue else ""
    return _SAME.get(name, name)


def meant_as(text: str, plain: str, start: int, end: int) -> Assertion:
    """The assertion of the words, where a relative's drugs and states are a relative's too."""
    if pattern("someone_else").search(plain[max(0, start - 60) : start]):
        return "relative"
    return assertion(text, start, end)
