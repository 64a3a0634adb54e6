import pytest

from benchmarks.faults.launcher import launching
from benchmarks.faults.world import embedder
from tests.standins.loopback import free_port
from tests.standins.slack_chat import SlackChat


@pytest.fixture(scope="session")
def launcher():
    with launching() as started:
        yield started


@pytest.fixture
async def embedding():
    """The setting for an embedder that takes no time to load."""
    async with embedder() as url:
        yield {"model": "scripted", "base_url": url}


@pytest.fixture
async def either(wards, database_url):
    """A ward on each engine."""
    return await wards(SlackChat(free_port()), database_url=database_url)
