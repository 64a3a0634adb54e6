"""Times as people type them, the weekly repeat, and a site's own checklists."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdt.case.values import Problem
from mdt.meetings.checklists import checklists
from mdt.meetings.events import Plan
from mdt.meetings.meeting import next_plan
from mdt.meetings.times import read_moment

LONDON = ZoneInfo("Europe/London")
NOW = datetime(2027, 3, 22, 9, tzinfo=UTC)  # A Monday. The clocks go forward on the 28th.


@pytest.mark.parametrize(
    ("typed", "utc"),
    [
        ("2027-03-25 14:00", "03-25 14:00"),
        ("2027-04-01T14:00:00", "04-01 13:00"),
        ("2027-04-01T14:00:00.123+02:00", "04-01 12:00"),
        ("2027-04-01T14:00Z", "04-01 14:00"),
        (" Thu  2 PM", "03-25 14:00"),
        ("monday at 8.30", "03-29 07:30"),
        ("tomorrow 12am", "03-23 00:00"),
    ],
)
def test_a_time_is_read_in_the_channels_zone(typed, utc):
    assert f"{read_moment(typed, LONDON, NOW):%m-%d %H:%M}" == utc


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("04/05/2027 14:00", "the day and the time"),
        ("2027-04-01", "the day and the time"),
        ("2027-02-30 14:00", "Write the day"),
        ("thu 2", "14:00 or 2pm"),
        ("2027-03-28 01:30", "skip 01:30"),
    ],
)
def test_a_time_in_doubt_is_refused_with_its_cause(typed, cause):
    with pytest.raises(Problem, match=cause):
        read_moment(typed, LONDON, NOW)


@given(
    st.text()
    | st.from_regex(r"\d{4}-\d\d-\d\d[T ][\d:.]{1,9}(Z|pm|[+-]\d\d:\d\d)?", fullmatch=True)
)
def test_any_text_is_a_time_or_a_refusal(text):
    with suppress(Problem):
        assert read_moment(text, LONDON, NOW).tzinfo is UTC


@given(
    st.sampled_from(["Europe/London", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"]),
    st.integers(0, 365),
    st.integers(4, 23),
    st.integers(0, 60),
)
def test_the_next_meeting_keeps_its_weekday_and_hour_through_a_change_of_the_clocks(
    zone, day, hour, days_away
):
    local = datetime(2027, 1, 1, hour, tzinfo=ZoneInfo(zone)) + timedelta(days=day)
    starts = local.astimezone(UTC)
    times = {"starts": starts, "cut_off": starts, "weekly_from": starts, "cut_off_hours": 24}
    plan = Plan(name="MDT", timezone=zone, checklist="none", items=(), **times)
    now = starts + timedelta(days=days_away)

    following = next_plan(plan, now)

    assert f"{following.starts.astimezone(ZoneInfo(zone)):%a %H:%M}" == f"{local:%a %H:%M}"
    assert now < following.cut_off <= following.starts <= now + timedelta(days=7, hours=1)


def test_a_site_adds_a_checklist_and_replaces_a_bundled_one(tmp_path):
    (tmp_path / "checklists.toml").write_text(
        'general.items = [{ name = "history" }]\n'
        'heart = { extends = "general", items = [{ name = "echo", means = "an echocardiogram" }] }'
    )
    found = {name: [item.name for item in items] for name, items in checklists(tmp_path).items()}

    assert found["heart"] == ["history", "echo"]
    assert found["cancer"] == ["history", "histology", "stage", "performance status", "markers"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('heart.item = [{ name = "echo" }]', "heart.item"),
        ('heart.items = ["echo"]', "heart.items.0"),
        ('heart.extends = "heart"', "not above it"),
    ],
)
def test_a_bad_checklist_is_refused_by_its_place(tmp_path, text, cause):
    (tmp_path / "checklists.toml").write_text(text)
    with pytest.raises(Problem, match=cause):
        checklists(tmp_path)
