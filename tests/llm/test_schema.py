"""The schema that a reply type gives, and what is read back as that type."""

import json
from typing import Literal

from pydantic import Field

from mdt.case.values import Name, PlanStep, Value
from mdt.llm.call import Call
from mdt.llm.schema import CUT, parse, schema


class Found(Value):
    kind: Literal["medicine", "allergy"]
    verdict: str = ""


class Reply(Value):
    kind: Literal["Reply"] = "Reply"
    step: int | None = None
    plan: tuple[PlanStep, ...] | str = Field("", json_schema_extra={"maxItems": 25})
    drug: Name = ""
    name: str = ""
    found: tuple[Found, ...] = ()
    cited: tuple[str, ...] = ()
    steps: tuple[int, ...] = ()


def fields(bound=None, **choices):
    return schema(Call("lead", "", "", Reply, choices), bound)["properties"]


def read(bound=None, choices=None, **said):
    return parse(Call("lead", "", "", Reply, choices or {}), json.dumps(said), bound)


def test_an_optional_field_may_be_null():
    assert fields()["step"] == {"anyOf": [{"type": "integer"}, {"type": "null"}]}
    assert [read(step=None).step, read(step=2).step] == [None, 2]


def test_a_union_offers_its_first_member_and_reads_either():
    assert fields()["plan"]["items"]["required"] == ["heading", "action", "text", "drug"]
    assert read(plan="Rest.").plan == "Rest."
    assert read(plan=[{"action": "Advise", "text": "Rest."}]).plan == (
        PlanStep(action="advise", text="Rest."),
    )


def test_a_fields_type_decides_how_it_is_treated_and_not_its_name():
    bounded = fields(90)
    said = read(90, drug="x" * 30, name="x" * 30, found=[{"kind": "Allergy", "verdict": "Keep"}])

    assert (bounded["drug"]["maxLength"], bounded["name"]["maxLength"]) == (30, 90)
    assert "kind" not in bounded
    assert said.drug.endswith(CUT)
    assert not said.name.endswith(CUT)
    assert said.found == (Found(kind="allergy", verdict="Keep"),)


def test_only_a_local_server_is_told_how_many_items_there_may_be():
    assert (fields(90)["plan"]["maxItems"], fields(90)["cited"]["maxItems"]) == (25, 5)
    assert "maxItems" not in fields()["plan"]


def test_arrays_hold_choices_or_integers_and_no_choices_means_free_text():
    said = read(choices={"cited": ["S1", "S10"]}, cited=["s10"], steps=[1, 3])

    assert fields(cited=["S1"])["cited"]["items"] == {"type": "string", "enum": ["S1"]}
    assert fields(cited=[])["cited"]["items"] == {"type": "string"}
    assert (said.cited, said.steps) == (("S10",), (1, 3))
    assert read(choices={"cited": []}, cited=["Any"]).cited == ("Any",)
