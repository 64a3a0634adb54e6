"""The manual's recipe for a protocol works as it is written."""

import re
from pathlib import Path

from mdt.orchestrator.protocols import PROTOCOLS

RECIPE = Path(__file__).parents[2] / "docs/architecture.md"


async def test_a_protocol_added_by_the_recipe_runs_in_slack(slack, monkeypatch):
    [code] = re.findall(r"```python\n(.*?)```", RECIPE.read_text(), re.DOTALL)
    exec(code, module := {})
    monkeypatch.setitem(PROTOCOLS, "curbside", module["PROTOCOL"])

    thread = await slack.open_case(protocol="curbside")
    await thread.press("Sign", decision="Accept")
    await thread.settle()

    assert "Curbside" in thread.status.text
    assert "Pneumonia" in thread.reply.text and "Accepted by Dr Okafor" in thread.reply.text
    assert sorted(asked.task for asked in slack.model.asked()) == ["Facts", "Opinion", "Review"]
