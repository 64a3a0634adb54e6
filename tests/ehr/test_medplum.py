"""The client against a FHIR server that we did not write: Medplum's router and in-memory store."""

import asyncio
import json
import shutil
from pathlib import Path

import aiohttp
import pytest

from tests.standins import fhir as standin
from tests.standins.loopback import free_port
from tests.ward import PNEUMONIA

MODULES = Path(shutil.which("emulate") or ".").parent.parent
"""`.ci/run` installs its Node packages in one place."""
RESULTS = 450

pytestmark = pytest.mark.skipif(
    not (MODULES / "@medplum").is_dir(), reason="Medplum is not installed beside `emulate`"
)


@pytest.fixture
async def medplum(tmp_path):
    (tmp_path / "node_modules").symlink_to(MODULES)
    script, port = (
        shutil.copy(Path(standin.__file__).with_name("medplum.mjs"), tmp_path),
        free_port(),
    )
    server = await asyncio.create_subprocess_exec(
        "node", script, str(port), stdout=asyncio.subprocess.PIPE
    )
    try:
        assert b"ready" in await server.stdout.readline()
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", raise_for_status=True) as http:
            yield http, f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        await server.wait()


async def test_a_record_number_leads_through_every_page_to_a_filed_document(mdt, model, medplum):
    http, url = medplum
    stored = await (await http.post("/Patient", json=standin.patient() | {"id": None})).json()
    ours = {"reference": f"Patient/{stored['id']}"}
    results = [standin.result(None, 1000 + n, subject=ours) for n in range(RESULTS)]
    results.append(standin.result(None, 47, subject={"reference": "Patient/another"}))
    entries = [
        {"resource": r, "request": {"method": "POST", "url": "Observation"}} for r in results
    ]
    await http.post("/", json={"resourceType": "Bundle", "type": "batch", "entry": entries})
    Path("case.txt").write_text(PNEUMONIA)

    ran = await mdt(
        *("consult", "case.txt", "--patient", standin.NUMBER, "--yes", "--interactive"),
        stdin="/sign\n1\n\n/refresh\n",
        MDT_FHIR_URL=url,
        MDT_FHIR_FILING="true",
    )

    prompt = model.prompts("Opinion")[0]
    assert all(f"{1000 + n} g/L" in prompt for n in range(RESULTS))
    assert " 47 g/L" not in prompt
    assert "is filed in the record system" in ran.out and "has nothing new" in ran.out
    [filed] = json.loads(await (await http.get("/DocumentReference")).text())["entry"]
    assert filed["resource"]["subject"] == ours
