"""Model text passes the rule checks before it is stored, so nothing unchecked can be shown."""

from typing import TypeVar

from mdt.case.outputs import Abstention, Decision, Extract, Opinion
from mdt.case.state import Case
from mdt.case.values import Finding, Value
from mdt.evidence.citations import drop_unretrieved
from mdt.safety.rules import Rules

V = TypeVar("V", bound=Value)

NOT_PROSE = {
    "kind", "specialty", "urgency", "confidence", "verdict", "vote", "positions", "requests",
    "contradicted", "consistent", "error_class", "consensus", "tally", "holders", "awaiting",
}  # fmt: skip


def screen(rules: Rules, case: Case, said: V) -> tuple[V, tuple[Finding, ...]]:
    """Withholds dangerous items and drops citations of anything that was not retrieved."""
    if isinstance(said, Abstention | Extract):  # An extract is the record itself, and not advice.
        return said, ()
    told = case.raw_text
    findings: list[Finding] = []

    def screened(value: object) -> object:
        match value:
            case dict():
                return {k: v if k in NOT_PROSE else screened(v) for k, v in value.items()}
            case tuple():
                return [screened(item) for item in value]
            case str() if value:
                text, found = rules.withhold(told, drop_unretrieved(value, case.sources, told))
                findings.extend(found)
                return text
        return value

    if isinstance(said, Opinion | Decision) and (option := case.opened.options.get(said.answer)):
        findings += rules.check_plan(told, option.clean)
    checked = type(said).model_validate(screened(said.model_dump()))
    return checked, tuple(dict.fromkeys(findings))
