import json
from io import StringIO

import pytest

from mdt.case.values import Problem
from mdt.kb.transfer import export_lessons, import_lessons
from tests.kb.samples import CLINIC, HEADACHE, KNEE, MISTAKE, ids, lesson

TAUGHT = [
    lesson("bleed", summary="Woman with a sudden headache\nMigraine; Meningitis", mistake=MISTAKE),
    lesson("gout", KNEE + '\nUrate 540 µmol/L.\u2028"Podagra"', scope=CLINIC),
    lesson("toy", scope="demo/slack:C1"),
]


def line(taught=TAUGHT[0], **changes):
    return json.dumps(taught.model_dump(mode="json") | changes, ensure_ascii=False) + "\n"


@pytest.fixture
def file(tmp_path):
    file = tmp_path / "lessons.jsonl"
    file.write_text("".join(map(line, TAUGHT)), encoding="utf-8")
    return file


async def stored(lessons):
    return [x async for x in lessons.every()]


async def test_export_and_import_round_trip(lessons, file):
    await lessons.add(TAUGHT)
    assert await export_lessons(lessons, file) == 3
    for taught in TAUGHT:
        await lessons.remove(taught.id)

    assert await import_lessons(lessons, file, None) == 3
    assert await import_lessons(lessons, file, None) == 0

    assert await stored(lessons) == TAUGHT
    await export_lessons(lessons, again := StringIO())
    assert again.getvalue() == file.read_text(encoding="utf-8")
    assert file.stat().st_mode & 0o077 == 0


async def test_lessons_imported_into_a_channel_are_recalled_there(lessons, memory, file):
    await import_lessons(lessons, file, str(CLINIC))

    assert [x.scope for x in await stored(lessons)] == ["slack:C2", "slack:C2", "demo/slack:C2"]
    assert ids(await memory.recall(HEADACHE, CLINIC))[0] == "bleed"


async def test_an_import_drops_identifiers_and_the_other_sites_case_number(lessons, file):
    told = "Mrs Helen Carter, MRN 48211937, has a headache."
    mistake = MISTAKE.model_dump() | {"analysis_process": told}
    file.write_text(line(question=told, summary=told, takeaway=told, mistake=mistake, case_id=7))

    await import_lessons(lessons, file, None)

    [found] = await stored(lessons)
    assert found.case_id is None
    assert "Carter" not in found.model_dump_json()
    assert "48211937" not in found.model_dump_json()
    assert "headache" in found.question


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_file_saved_on_windows_reads_the_same(lessons, file, encoding):
    file.write_bytes("\r\n\r\n".join(line(x).strip() for x in TAUGHT).encode(encoding))

    await import_lessons(lessons, file, None)

    assert await stored(lessons) == TAUGHT


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"id": "cut', "Invalid JSON"),
        ("[" * 5000, "Invalid JSON"),
        (line(id="new", mistakes={}), "mistakes"),
        (line(id="new", learned="01/02/2025"), "learned"),
        (line(id="new", learned="20250301"), "learned"),
        (line(id="new", learned="0001-01-01T00:00:00+10:00"), "learned"),
        (line(id="new", answer=" "), "empty"),
        (line(id="new", scope="general"), "scope"),
        (line(id="new", scope="slak:C1"), "scope"),
        (line(id="<!channel>"), "id should"),
        (line(answer="Another"), "same id"),
    ],
    ids=range(11),
)
async def test_one_bad_line_is_named_and_nothing_is_imported(lessons, file, bad, cause):
    file.write_text(line() + bad)

    with pytest.raises(Problem, match=f"Line 2 .*{cause}"):
        await import_lessons(lessons, file, None)

    assert await stored(lessons) == []


async def test_a_wrong_path_or_channel_is_a_clear_error(lessons, file):
    with pytest.raises(Problem, match="cannot be read"):
        await import_lessons(lessons, file.with_name("absent"), None)
    with pytest.raises(Problem, match="cannot be written"):
        await export_lessons(lessons, file.with_name("absent") / "lessons.jsonl")
    with pytest.raises(Problem, match="not a channel"):
        await import_lessons(lessons, file, "#general")
