"""Long computations run in a few processes, within limits, and leave none behind."""

import asyncio
import os
import sys
import time
from pathlib import Path

import pytest

from mdt import bulk
from mdt.bulk import run_bulk
from mdt.case.values import Problem
from tests.operations import bulk_jobs as jobs
from tests.ward import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
ROOT = Path(__file__).parents[2]


@pytest.fixture
def server():
    with bulk.always_in_processes():
        yield


def ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


async def spinner(note="spinning"):
    await until(Path(note).exists)
    return int(Path(note).read_text())


async def test_a_command_starts_a_process_only_for_a_large_job():
    assert (await run_bulk(jobs.where, b"x" * 100_000))[0] == os.getpid()
    assert (await run_bulk(jobs.where, b"x" * 1_000_000))[0] != os.getpid()


async def test_a_servers_jobs_share_a_few_processes_of_low_priority(server):
    places = set(await asyncio.gather(*(run_bulk(jobs.where) for _ in range(30))))

    assert len(places) <= bulk.PROCESSES
    for pid, niceness, folder in places:
        assert (pid != os.getpid(), folder) == (True, Path.cwd())
        assert niceness == min(os.nice(0) + 10, 19)


async def test_a_jobs_error_reaches_its_caller_and_the_log_does_not_quote_it(server, caplog):
    with pytest.raises(Problem, match=r"^Save it as text\.$"):
        await run_bulk(jobs.refuse)
    with pytest.raises(ValueError):
        await run_bulk(int, "Mrs Quillfeather")

    assert "ValueError" in caplog.text and "Quillfeather" not in caplog.text


@pytest.mark.parametrize(
    ("limit", "value", "job", "said"),
    [
        ("MAX_MEGABYTES", 300, (bytearray, 400 * 2**20), "over 300 MB of memory"),
        ("MAX_PROCESSOR_SECONDS", 0.2, (jobs.spin,), "too long"),
        ("MAX_SECONDS", 0.2, (time.sleep, 600), "too long"),
        ("MAX_SECONDS", 600, (os.abort,), "failed twice"),
    ],
)
async def test_a_job_past_a_limit_is_refused_and_the_next_is_done(
    server, monkeypatch, limit, value, job, said
):
    with monkeypatch.context() as patched, pytest.raises(Problem, match=said):
        patched.setattr(bulk, limit, value)
        await run_bulk(*job)

    assert await run_bulk(len, "next") == 4


async def test_a_job_outlives_the_death_of_its_process(server):
    assert await run_bulk(jobs.die_once) == "done"


async def test_cancelling_ends_a_job_and_a_small_one_goes_ahead_of_the_queue(server):
    notes = [f"spinning-{n}" for n in range(bulk.PROCESSES)]
    spinning = [asyncio.create_task(run_bulk(jobs.spin, note)) for note in notes]
    pids = [await spinner(note) for note in notes]
    large = asyncio.create_task(run_bulk(jobs.spin, "./" * 1000 + "large"))
    small = asyncio.create_task(run_bulk(len, "small"))
    await asyncio.sleep(0)
    spinning[0].cancel()

    async with asyncio.timeout(60):
        assert await small == 5
    for task in (*spinning, large):
        task.cancel()
    await until(lambda: all(map(ended, pids)))


async def test_a_script_needs_no_main_guard_and_a_kill_leaves_no_orphan():
    Path("script.py").write_text(
        "import asyncio\n"
        "from mdt import bulk\n"
        "from tests.operations.bulk_jobs import spin\n"
        "with open('runs', 'a') as runs: runs.write('x')\n"
        "with bulk.always_in_processes(): asyncio.run(bulk.run_bulk(spin))\n"
    )
    variables = os.environ | {"PYTHONPATH": str(ROOT)}
    script = await asyncio.create_subprocess_exec(sys.executable, "script.py", env=variables)
    try:
        worker = await spinner()
    finally:
        script.kill()
    await script.wait()

    await until(lambda: ended(worker))
    assert Path("runs").read_text() == "x"
