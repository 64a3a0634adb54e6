import asyncio

import pytest

from mdt.case import events as e
from mdt.case.values import Person, Place
from mdt.kb import embedding
from mdt.kb.memory import Memory
from mdt.store.log import Log
from tests.kb.samples import (
    CLINIC,
    HEADACHE,
    KNEE,
    MISTAKE,
    OKAFOR,
    WARD,
    fillers,
    ids,
    indexed,
    learn,
    lesson,
    python,
)

BRANDT = Person(id="U2", name="Dr Brandt")


@pytest.fixture
def real(lessons, folder, minilm):
    return Memory(lessons, folder, minilm)


async def test_a_reworded_case_recalls_its_lesson_and_no_other(lessons, real):
    await lessons.add([lesson("bleed", HEADACHE, mistake=MISTAKE), lesson("gout", KNEE)])

    retold = "Woman of 60, abrupt excruciating head pain an hour ago. Vomited twice, neck is rigid."
    assert ids(await real.recall(retold, WARD)) == ["bleed"]


@pytest.mark.parametrize("case", [str, str.lower])
async def test_a_ward_note_and_its_full_telling_recall_each_other(lessons, real, case):
    note = case("68M CCF/CKD, SOBOE + PND, JVP up. Dx?")
    full = (
        "A 68-year-old man with congestive heart failure and chronic kidney disease has shortness "
        "of breath on exertion and wakes at night gasping. His jugular veins are distended."
    )
    others = [lesson(f"{n}", HEADACHE, scope) for n, scope in enumerate((WARD, CLINIC))]
    await lessons.add([lesson("full", full), lesson("note", note, CLINIC), *others])

    assert ids(await real.recall(note, WARD)) == ["full"]
    assert ids(await real.recall(full, CLINIC)) == ["note"]


async def test_placeholders_and_everyday_words_make_no_likeness(lessons, real):
    start = "[NAME 1], [BED 1], [PLACE 1], admitted [DAY 0], seen today with her family. "
    await lessons.add([lesson("gout", start + "Hot swollen knee, urate crystals.")])

    assert await real.recall(start + "Painless breast lump, nipple discharge.", WARD) == []


async def test_another_list_of_shorthand_rebuilds_the_index(lessons, folder, real, monkeypatch):
    await lessons.add([lesson("bleed")])
    await real.sync()
    before = set(folder.rglob("data/*.lance"))
    (edited := folder.parent / "shorthand.toml").write_text("# edited")
    monkeypatch.setattr(embedding, "SHORTHAND", edited)

    await Memory(lessons, folder, embedding.LocalEmbedder()).sync()

    assert before
    assert not before & set(folder.rglob("data/*.lance"))


async def test_a_case_that_only_reads_alike_recalls_nothing(lessons, real):
    await lessons.add([lesson("bleed", HEADACHE), lesson("gout", KNEE)])

    other = (
        "A 52-year-old woman has a painless lump in the breast. Her blood pressure is 170/95. "
        "What is the next step?"
    )
    assert await real.recall(other, WARD) == []


async def test_the_five_nearest_come_from_both_tables_nearest_first(lessons, memory):
    await lessons.add(
        lesson(str(n), HEADACHE + " also" * n, mistake=MISTAKE if n % 2 else None)
        for n in reversed(range(8))
    )

    assert ids(await memory.recall(HEADACHE, WARD)) == ["0", "1", "2", "3", "4"]


async def test_an_experiment_can_use_one_table_and_no_cutoff(lessons, folder, words):
    await lessons.add([lesson("right"), lesson("wrong", "unlike", mistake=MISTAKE)])
    memory = Memory(lessons, folder, words, cutoff=None, tables=["chain_kb"])

    assert ids(await memory.recall(HEADACHE, WARD)) == ["wrong"]


@pytest.mark.parametrize(
    "event",
    [
        e.Retracted(by=OKAFOR),
        e.OutcomeWithdrawn(by=OKAFOR, reply=1),
        e.OutcomeRecorded(by=BRANDT, reply=1, verdict="incorrect"),
    ],
    ids=["retracted", "unmarked", "disputed"],
)
async def test_a_lesson_that_no_longer_stands_is_not_found(database, lessons, memory, event):
    log = Log(database)
    await lessons.add(fillers(3))
    case = await learn(log, lesson("bleed"))
    assert ids(await memory.recall(HEADACHE, WARD)) == ["bleed"]

    await log.append(case, lambda _: [event])

    assert await memory.recall(HEADACHE, WARD) == []
    assert "bleed" not in ids(await memory.search("headache", None, 5))
    assert await memory.lessons(["bleed"]) == []


async def test_a_held_lesson_returns_when_the_dispute_is_settled(database, memory):
    log = Log(database)
    case = await learn(log, lesson("bleed"))
    await log.append(case, lambda _: [e.OutcomeRecorded(by=BRANDT, reply=1, verdict="incorrect")])
    assert await memory.recall(HEADACHE, WARD) == []

    await log.append(case, lambda _: [e.OutcomeWithdrawn(by=BRANDT, reply=1)])

    assert ids(await memory.recall(HEADACHE, WARD)) == ["bleed"]


async def test_other_channels_neither_leak_nor_crowd_out(lessons, memory):
    theirs = [lesson(f"theirs{n}", scope=CLINIC) for n in range(30)]
    await lessons.add([*theirs, lesson("ours", HEADACHE + " She smokes.")])

    assert ids(await memory.recall(HEADACHE, WARD)) == ["ours"]
    assert ids(await memory.search("headache", WARD, 10)) == ["ours"]
    assert await memory.recall(HEADACHE, Place(platform="teams", channel="C1")) == []


async def test_a_channel_name_is_never_read_as_a_filter(lessons, memory):
    odd = Place(platform="teams", channel="19:o'brien\\') OR ('a'='a")
    await lessons.add([lesson("ours", scope=odd), lesson("theirs")])

    assert ids(await memory.recall(HEADACHE, odd)) == ["ours"]


async def test_grouped_channels_share_lessons(lessons, folder, words):
    await lessons.add([lesson("clinic", scope=CLINIC), lesson("apart", scope="slack:C3")])
    groups = {"medicine": [str(WARD), str(CLINIC)], "surgery": [str(CLINIC), "slack:C3"]}

    assert ids(await Memory(lessons, folder, words, groups).recall(HEADACHE, WARD)) == ["clinic"]


async def test_the_demonstration_model_teaches_only_itself(lessons, folder, words, memory):
    await lessons.add([lesson("toy", scope=f"demo/{WARD}"), *fillers(1)])

    assert await memory.recall(HEADACHE, WARD) == []
    assert ids(await Memory(lessons, folder, words, demo=True).recall(HEADACHE, WARD)) == ["toy"]


async def test_a_hundred_outcomes_at_once_give_a_hundred_lessons(database, folder, memory):
    async def outcome(taught):
        await learn(log, taught)
        return ids(await memory.recall(taught.question, WARD))[0]

    log, taught = Log(database), fillers(100)

    assert await asyncio.gather(*map(outcome, taught)) == ids(taught)
    assert indexed(folder, "correct_kb") == sorted(ids(taught[::2]))
    assert indexed(folder, "chain_kb") == sorted(ids(taught[1::2]))


async def test_the_end_of_a_long_case_counts(lessons, folder, minilm):
    history = "He was reviewed on the ward round and the observations were unchanged. " * 80
    await lessons.add([lesson("bleed", history + HEADACHE), lesson("gout", history + KNEE)])
    memory = Memory(lessons, folder, minilm)

    assert ids(await memory.recall(history + HEADACHE, WARD))[0] == "bleed"
    assert ids(await memory.recall(history + KNEE, WARD))[0] == "gout"


async def test_search_finds_by_meaning_and_by_words(lessons, real):
    bleed = lesson("bleed", HEADACHE, takeaway="Start nimodipine", mistake=MISTAKE)
    await lessons.add([bleed, lesson("gout", KNEE)])

    assert ids(await real.search("brain haemorrhage", WARD, 5)) == ["bleed"]
    assert ids(await real.search("NIMODIPINE", WARD, 5)) == ["bleed"]
    assert ids(await real.search("triptan", None, 5)) == ["bleed"]
    assert ids(await real.search("blood pressure in gouty arthritis", WARD, 1)) == ["gout"]
    assert await real.search("parking permit", WARD, 5) == []


@pytest.mark.parametrize(
    "text", ['"stiff neck"', "neck AND (", "o'neck; --", "the", "*", "\0", "头痛", "x " * 5000, " "]
)
async def test_any_text_can_be_searched_without_harm_to_the_index(lessons, memory, caplog, text):
    await lessons.add([lesson("bleed")])

    found = ids(await memory.search(text, WARD, 5))

    assert found == ["bleed"] or "neck" not in text
    assert "rebuilding" not in caplog.text


def test_an_empty_store_loads_neither_the_index_nor_the_model(tmp_path):
    code = """
import asyncio, pathlib, sys
from mdt.case.values import Place
from mdt.kb.embedding import LocalEmbedder
from mdt.kb.guidelines import Guidelines
from mdt.kb.memory import Memory
from mdt.store.database import Database
from mdt.store.lessons import Lessons

async def main(folder):
    database = Database(folder / "mdt.db")
    await database.migrate()
    memory = Memory(Lessons(database), folder / "index", LocalEmbedder())
    await memory.sync()
    await memory.purge()
    print(
        await memory.recall("Fever", Place(platform="slack", channel="C1")),
        await memory.search("Fever", None, 5),
        await Guidelines(folder / "guidelines", LocalEmbedder()).search("Fever"),
        await memory.reindex(),
    )
    await database.close()

asyncio.run(main(pathlib.Path(sys.argv[1])))
print(sorted({"lancedb", "fastembed", "pyarrow", "numpy", "openai"} & set(sys.modules)))
"""
    assert python(code, tmp_path).splitlines() == ["[] [] [] 0", "[]"]
