import shutil

import pytest
from docx import Document

from mdt.case.values import Problem
from mdt.kb.guidelines import Guidelines
from tests.kb.samples import holding

pytestmark = pytest.mark.downloads

SEPSIS = "Neutropenic sepsis: give piperacillin-tazobactam 4.5 g within one hour of fever."
POTASSIUM = "Hyperkalaemia with ECG changes: give calcium gluconate, then insulin and glucose."


@pytest.fixture
def documents(tmp_path):
    documents = tmp_path / "documents"
    (documents / "renal").mkdir(parents=True)
    (documents / "sepsis.md").write_text(SEPSIS)
    word = Document()
    word.add_paragraph(POTASSIUM)
    word.save(documents / "renal" / "K.docx")
    return documents


@pytest.fixture
def guidelines(folder, minilm):
    return Guidelines(folder, minilm)


async def cited(guidelines, terms):
    return [(source.title, source.text) for source in await guidelines.search(terms)]


async def test_a_search_cites_the_file_and_the_passage(guidelines, documents):
    assert not guidelines.exists

    added = await guidelines.add(documents)

    assert guidelines.exists
    assert added.indexed == await guidelines.files() == {"renal/K.docx": 1, "sepsis.md": 1}
    assert await cited(guidelines, "treating high potassium") == [
        ("renal/K.docx, passage 1", POTASSIUM)
    ]
    assert await cited(guidelines, "antibiotics for febrile neutropenia") == [
        ("sepsis.md, passage 1", SEPSIS)
    ]
    assert await cited(guidelines, "ankle fracture") == []


async def test_a_line_deep_in_a_long_document_is_found(guidelines, documents):
    padding = "This policy is reviewed every year by the governance committee.\n" * 200
    (documents / "policy.txt").write_text(
        f"{padding}Reverse dabigatran with idarucizumab.\n{padding}"
    )
    await guidelines.add(documents)

    [(title, text)] = await cited(guidelines, "idarucizumab")

    assert title.startswith("policy.txt, passage 1")
    assert "Reverse dabigatran" in text


async def test_unreadable_files_are_named_and_the_rest_are_added(guidelines, documents):
    (documents / "broken.pdf").write_bytes(b"%PDF-1.7 cut short")
    for litter in (".DS_Store", "~$draft.docx"):
        (documents / litter).write_bytes(b"\0")

    added = await guidelines.add(documents)

    assert list(added.unread) == ["broken.pdf"]
    assert len(added.indexed) == 2


async def test_a_revised_file_replaces_its_text_unless_unreadable(guidelines, documents):
    await guidelines.add(documents)
    revised = SEPSIS.replace("piperacillin-tazobactam 4.5 g", "meropenem 1 g")
    (documents / "sepsis.md").write_text(revised)
    await guidelines.add(documents)
    (documents / "sepsis.md").write_text("")

    added = await guidelines.add(documents / "sepsis.md")

    assert "still in use" in added.unread["sepsis.md"]
    assert await cited(guidelines, "neutropenic sepsis") == [("sepsis.md, passage 1", revised)]


async def test_another_folders_file_does_not_displace_its_namesake(guidelines, documents):
    await guidelines.add(documents)
    (documents / "renal" / "sepsis.md").write_text("Halve the dose on dialysis.")

    added = await guidelines.add(documents / "renal")

    assert "same name" in added.unread["sepsis.md"]
    assert (await cited(guidelines, "neutropenic sepsis"))[0][1] == SEPSIS


async def test_a_file_removed_elsewhere_is_gone_at_once(guidelines, documents, folder, minilm):
    await guidelines.add(documents)
    terminal = Guidelines(folder, minilm)

    assert await terminal.remove("sepsis.md")
    assert not await terminal.remove("sepsis.md")

    assert await cited(guidelines, "neutropenic sepsis") == []
    assert holding(folder, "piperacillin") == []
    assert await cited(guidelines, "hyperkalaemia")


async def test_a_lost_index_is_rebuilt_without_the_originals(guidelines, documents, folder, minilm):
    await guidelines.add(documents)
    shutil.rmtree(documents)
    shutil.rmtree(folder / "guidelines.lance")

    assert await cited(Guidelines(folder, minilm), "hyperkalaemia")


async def test_a_path_with_no_files_is_a_clear_error(guidelines, tmp_path):
    with pytest.raises(Problem, match="neither a file nor a folder"):
        await guidelines.add(tmp_path / "absent")
