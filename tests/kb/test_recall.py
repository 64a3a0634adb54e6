import asyncio
import json

import pytest

from mdt.case import events as e
from mdt.case.values import Person, Place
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


@pytest.mark.downloads
async def test_a_reworded_case_with_no_summary_recalls_its_lesson_and_no_other(lessons, real):
    await lessons.add([lesson("bleed", HEADACHE, mistake=MISTAKE), lesson("gout", KNEE)])

    retold = "Woman of 60, abrupt excruciating head pain an hour ago. Vomited twice, neck is rigid."
    assert ids(await real.recall(retold, WARD)) == ["bleed"]


GOUT = "58-year-old man with an acutely hot knee; treatment\nGout; Septic arthritis"
TOE = "72F on a thiazide. L 1st MTPJ red ++ o/n, can't wt bear. ?Rx"
PODAGRA = "72-year-old woman with a red great toe overnight; treatment\nCellulitis; Acute gout"


@pytest.mark.parametrize(
    "known",
    [
        {"summary": GOUT},
        {"answer": "Gout"},
        {"answer": "Aspirate, then naproxen for a week for acute gout"},
        {"takeaway": "All agreed on acute gout once the crystals were seen."},
    ],
    ids=[
        "by its summary",
        "by its answer",
        "by a name within its answer",
        "an old one by its takeaway",
    ],
)
@pytest.mark.downloads
async def test_another_patient_with_a_diagnosis_of_the_differential_is_recalled(
    lessons, real, known
):
    await lessons.add([lesson("knee", KNEE, **known), lesson("bleed", HEADACHE)])

    assert ids(await real.recall(TOE, WARD, PODAGRA)) == ["knee"]
    assert await real.recall(TOE, WARD) == []


@pytest.mark.downloads
async def test_a_mistake_is_found_by_what_the_panel_wrongly_thought(lessons, real):
    thought = "52-year-old woman with headache and vomiting; treatment\nMigraine"
    right = "Subarachnoid haemorrhage"
    await lessons.add([lesson("bleed", summary=thought, answer=right, mistake=MISTAKE)])

    found = await real.recall("30M, zigzags, photophobic.", WARD, "Man with an aura\nMigraine")

    assert ids(found) == ["bleed"]


@pytest.mark.downloads
async def test_an_old_lesson_is_found_by_its_text_when_the_case_has_a_summary(lessons, real):
    await lessons.add([lesson("knee", KNEE), lesson("bleed", HEADACHE)])

    assert ids(await real.recall(KNEE, WARD, GOUT)) == ["knee"]


@pytest.mark.downloads
async def test_among_lessons_with_one_diagnosis_the_most_similar_patient_is_first(lessons, real):
    await lessons.add(lesson(n, t, answer="Gout") for n, t in {"knee": KNEE, "toe": TOE}.items())

    assert ids(await real.recall(KNEE, WARD, GOUT)) == ["knee", "toe"]
    assert ids(await real.recall(TOE, WARD, PODAGRA)) == ["toe", "knee"]


@pytest.mark.downloads
async def test_placeholders_and_everyday_words_make_no_likeness(lessons, real):
    start = "[NAME 1], [BED 1], [PLACE 1], admitted [DAY 0], seen today with her family. "
    await lessons.add([lesson("gout", start + "Hot swollen knee, urate crystals.", summary=GOUT)])

    lump = "Woman with a painless breast lump; work-up\nBreast cancer; Duct papilloma"
    assert await real.recall(start + "Painless breast lump, nipple discharge.", WARD, lump) == []


async def test_an_index_of_an_earlier_layout_is_rebuilt(lessons, folder, words, memory):
    await lessons.add([lesson("bleed")])
    await memory.sync()
    label = json.loads((folder / "index.json").read_text())
    del label["layout"]
    (folder / "index.json").write_text(json.dumps(label))
    words.seen.clear()

    await Memory(lessons, folder, words).sync()

    assert HEADACHE in words.seen


@pytest.mark.downloads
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


@pytest.mark.downloads
async def test_the_end_of_a_long_case_counts(lessons, folder, minilm):
    history = "He was reviewed on the ward round and the observations were unchanged. " * 80
    await lessons.add([lesson("bleed", history + HEADACHE), lesson("gout", history + KNEE)])
    memory = Memory(lessons, folder, minilm)

    assert ids(await memory.recall(history + HEADACHE, WARD))[0] == "bleed"
    assert ids(await memory.recall(history + KNEE, WARD))[0] == "gout"


@pytest.mark.downloads
async def test_search_finds_by_meaning_and_by_words(lessons, real):
    bleed = lesson("bleed", HEADACHE, takeaway="Start nimodipine", mistake=MISTAKE)
    await lessons.add([bleed, lesson("gout", KNEE)])

    assert ids(await real.search("brain haemorrhage", WARD, 5)) == ["bleed"]
    assert ids(await real.search("NIMODIPINE", WARD, 5)) == ["bleed"]
    assert ids(await real.search("triptan", None, 5)) == ["bleed"]
    assert ids(await real.search("blood pressure in gouty arthritis", WARD, 1)) == ["gout"]
    assert await real.search("parking permit", WARD, 5) == []


async def test_a_sites_first_lesson_is_found_by_its_words_before_the_index_is_loaded(
    lessons, memory, words
):
    await lessons.add([lesson("bleed")])

    assert ids(await memory.search("Stiff neck", WARD, 5)) == ["bleed"]
    assert not words.seen


async def test_warming_up_loads_the_index_and_never_fails(lessons, memory, words):
    await lessons.add([lesson("bleed")])
    words.down = True
    await memory.warm_up()

    words.down = False
    await memory.warm_up()

    assert HEADACHE in words.seen


@pytest.mark.parametrize(
    "text", ['"stiff neck"', "neck AND (", "o'neck; --", "the", "*", "\0", "头痛", "x " * 5000, " "]
)
async def test_any_text_can_be_searched_without_harm_to_the_index(lessons, memory, caplog, text):
    await lessons.add([lesson("bleed")])
    await memory.sync()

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
