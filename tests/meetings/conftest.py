import pytest

from tests.meetings.room import Room


@pytest.fixture
def room(ward):
    """A ward's meeting, on each platform."""
    return Room(ward)


@pytest.fixture
def slack_room(slack):
    return Room(slack)
