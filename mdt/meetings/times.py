"""Reading the days and times that people type, and writing them back."""

import re
from calendar import day_name
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from mdt.case.values import Problem

TIME = re.compile(r"(\d{1,2})(?:[:.h](\d\d)(?::00)?)? ?(am|pm)?")
DAY_AND_TIME = re.compile(r"(\d{4}-\d\d-\d\d|[a-z]+)(?:t|,? (?:at )?)(\d.*)")
WITH_AN_OFFSET = re.compile(r"\d{4}-\d\d-\d\d[t ][\d:.]+(z|[+-]\d\d:?\d\d)")


def read_day(text: str, today: date) -> date:
    """A date such as 2027-03-25, `today`, `tomorrow`, or the next such weekday after today."""
    word = text.strip().lower()
    named = {"today": today, "tomorrow": today + timedelta(days=1)}
    for day in (today + timedelta(days=ahead) for ahead in range(1, 8)):
        name = day_name[day.weekday()].lower()
        named |= {name: day, name[:3]: day}
    try:
        day = named.get(word) or date.fromisoformat(word)
    except ValueError:
        raise Problem(f"Write the day as {today + timedelta(days=7)}, or as a weekday.") from None
    if day < today:
        raise Problem(f"{day_in_words(day)} has passed. Give today or a later day.")
    return day


def read_time(text: str) -> time:
    """A time of day such as 14:00, 8.30 or 2pm. A bare hour could be either half of the day."""
    found = TIME.fullmatch(text.strip().lower())
    if found and (found[2] or found[3]):
        hour, minute, half = int(found[1]), int(found[2] or 0), found[3]
        if minute < 60 and (1 <= hour <= 12 if half else hour < 24):
            return time(hour % 12 + (12 if half == "pm" else 0) if half else hour, minute)
    raise Problem("Write the time as 14:00 or 2pm.")


def at_local_time(day: date, clock: time, zone: ZoneInfo) -> datetime:
    """That moment in UTC. An hour that comes twice is taken the first time."""
    try:
        moment = datetime.combine(day, clock, zone).astimezone(UTC)
    except OverflowError:
        raise Problem("That day is too far ahead. Check the year.") from None
    if moment.astimezone(zone).time() != clock:
        raise Problem(f"The clocks in {zone.key} skip {clock:%H:%M} on that day. Choose another.")
    return moment


def read_moment(text: str, zone: ZoneInfo, now: datetime) -> datetime:
    """A day and a time in the zone, or an ISO 8601 time with its own offset."""
    words = " ".join(text.lower().split())
    if found := DAY_AND_TIME.fullmatch(words):
        try:
            if WITH_AN_OFFSET.fullmatch(words):
                return datetime.fromisoformat(words.upper()).astimezone(UTC)
            if found[2].count(":") == 2:
                clock = time.fromisoformat(found[2]).replace(tzinfo=None)
            else:
                clock = read_time(found[2])
            return at_local_time(read_day(found[1], now.astimezone(zone).date()), clock, zone)
        except (ValueError, OverflowError):
            pass
    example = now.date() + timedelta(days=7)
    raise Problem(f"Write the day and the time, as in '{example} 14:00' or 'thu 2pm'.")


def day_in_words(day: date) -> str:
    return f"{day:%a} {day.day} {day:%b %Y}"


def in_words(moment: datetime, zone: str) -> str:
    local = moment.astimezone(ZoneInfo(zone))
    return f"{day_in_words(local)}, {local:%H:%M %Z}"
