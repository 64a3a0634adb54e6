from pathlib import Path

import docx
import pytest

import mdt as library
from mdt.settings import Settings
from tests.ward import PNEUMONIA


@pytest.fixture(autouse=True)
async def a_case(model):
    text = f"{PNEUMONIA} CrCl ~13, weight ~48, <b>see</b> [this](https://a.example)"
    await library.consult(text, settings=Settings(model="scripted", openai_base_url=model.url))


async def test_list_show_and_audit(mdt):
    [row] = (await mdt("cases", "list", "--json")).json
    assert {"id": 1, "status": "agreed", "answer": "Pneumonia", "rounds": 1}.items() <= row.items()
    assert "The plan of Radiology" in (await mdt("cases", "show", 1)).out
    assert "no case 7" in (await mdt("cases", "show", 7)).err
    assert "released: approve" in (await mdt("audit")).out


async def test_export_in_three_formats_without_overwriting_unasked(mdt):
    await mdt("cases", "export", 1)
    assert any(
        "CrCl ~13" in paragraph.text for paragraph in docx.Document("case-1.docx").paragraphs
    )
    assert "File exists" in (await mdt("cases", "export", 1)).err

    await mdt("cases", "export", 1, "-o", "record.md")
    assert r"CrCl \~13, weight \~48, \<b\>see\</b\> \[this\]" in Path("record.md").read_text()
    assert (await mdt("cases", "export", 1, "--json")).json["events"][0]["kind"] == "opened"


@pytest.mark.downloads
async def test_a_lesson_is_made_found_carried_to_another_site_and_retracted(mdt):
    assert "either" in (await mdt("cases", "outcome", 1)).err
    marked = (await mdt("cases", "outcome", 1, "--incorrect", "Embolism", "--json")).json
    [found] = (await mdt("lessons", "search", "cough with crackles", "--json")).json
    assert (found["id"], found["table"], found["answer"]) == (
        marked["lesson"],
        "chain_kb",
        "Embolism",
    )

    await mdt("lessons", "export", "lessons.jsonl")
    await mdt("lessons", "import", "lessons.jsonl", MDT_DATA_DIR="other")
    [carried] = (await mdt("lessons", "list", "--json", MDT_DATA_DIR="other")).json
    assert carried == found | {"case_id": None}

    await mdt("lessons", "retract", found["id"])
    assert (await mdt("lessons", "list", "--json")).json == []


@pytest.mark.downloads
async def test_the_terminal_has_lessons_of_its_own_unless_a_channel_is_named(mdt, model):
    await mdt("consult", "-", "--channel", "slack:CWARD", stdin=PNEUMONIA)
    await mdt("cases", "outcome", 2, "--correct")
    await mdt("consult", "-", stdin=PNEUMONIA)
    assert not model.asked("Check")

    await mdt("consult", "-", "--channel", "slack:CWARD", stdin=PNEUMONIA)
    assert "Confirmed answer: Pneumonia" in model.prompts("Check")[0]


@pytest.mark.downloads
async def test_a_new_process_readies_the_model_before_it_loads_anything_for_lessons(mdt):
    await mdt("cases", "outcome", 1, "--correct")
    ran = await mdt("consult", "-", stdin=PNEUMONIA, PYTHONPROFILEIMPORTTIME="1")

    assert ran.err.index(" mdt.llm.endpoint\n") < ran.err.index(" fastembed")


@pytest.mark.parametrize("protocol", ["mdt", "report"])
async def test_a_reply_made_while_the_embedder_is_down_says_so(mdt, model, protocol):
    await mdt("cases", "outcome", 1, "--correct")
    Path("mdt.toml").write_text(f'embedding = {{ model = "absent", base_url = "{model.url}" }}')
    ran = await mdt("consult", "-", "--protocol", protocol, stdin=PNEUMONIA)

    assert ran.code == 0
    assert "lessons could not be looked up" in ran.out


@pytest.mark.parametrize("name", ["slak:C1", "slack:my ward"])
async def test_a_wrong_name_for_a_channel_is_refused_alike_everywhere(mdt, name):
    await mdt("lessons", "export", "lessons.jsonl")
    listing = await mdt("lessons", "list", "--channel", name)
    importing = await mdt("lessons", "import", "lessons.jsonl", "--channel", name)
    Path("mdt.toml").write_text(f'lesson_groups = {{ medicine = ["{name}"] }}')
    grouping = await mdt("lessons", "list")

    for ran in (listing, importing, grouping):
        assert f"{name} is not a channel. Write it as in slack:C0123ABCD." in ran.err
    assert "lesson_groups.medicine" in grouping.err


async def test_erase_asks_first_and_leaves_no_byte(mdt, tmp_path):
    assert (await mdt("cases", "erase", 1, stdin="n\n")).code == 1
    assert len((await mdt("cases", "list", "--json")).json) == 1

    assert "What remains" in (await mdt("cases", "erase", 1, "--yes")).out
    assert "erased" in (await mdt("cases", "show", 1)).err
    assert not any(b"Crackles" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


async def test_a_pause_holds_the_terminal_too(mdt):
    await mdt("pause")
    assert (await mdt("consult", "-", "--json", stdin=PNEUMONIA)).json["status"] == "waiting"
    await mdt("unpause")
    assert (await mdt("cases", "resume", 2, "--json")).json["status"] == "agreed"


async def test_calc_and_guidelines(mdt):
    inputs = "age=60", "sex=female", "creatinine=88 umol/L"
    assert (await mdt("calc", "egfr", *inputs, "--json")).json["value"] == 64.8
    assert "creatinine" in (await mdt("calc", "egfr", *inputs[:2])).err

    Path("policies").mkdir()
    Path("policies/sepsis.txt").write_text("Take cultures before antibiotics.")
    await mdt("guidelines", "add", "policies")
    assert (await mdt("guidelines", "list", "--json")).json == [
        {"file": "sepsis.txt", "passages": 1}
    ]
