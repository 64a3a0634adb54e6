"""The tables. `events` and `meeting_events` are the truth, and their indexes are written with them.

A case's are `cases`, `lessons`, `listings` and `actions`. A meeting's is `meetings`.
"""

import re

import sqlalchemy
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    TypeDecorator,
)

LONE_SURROGATE = re.compile("[\ud800-\udfff]")
"""Half of an emoji. JSON and file names can carry one, and UTF-8 cannot."""


class Text(TypeDecorator[str]):
    """Text that replaces what a database cannot hold: a lone surrogate or, on Postgres, a NUL."""

    impl = sqlalchemy.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and LONE_SURROGATE.sub("\ufffd", value).replace("\0", " ")


metadata = MetaData()

# Times are seconds since the epoch, which every database compares alike.
cases = Table(
    "cases",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("platform", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("opened_by", Text, nullable=False),
    Column("opened_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("length", Integer, nullable=False),
    Column("title", Text, nullable=False),
    Column("protocol", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("answer", Text),
    Column("rounds", Integer, nullable=False),
    Column("signed", Text),
    Column("outcome", Text),
    Column("retry_at", Double),
    Column("held", Text),
    Column("to_advance", Boolean, nullable=False),
    Column("to_show", Boolean, nullable=False),
    Index("cases_by_channel", "platform", "channel", "id"),
    Index("cases_by_opener", "opened_by", "id"),
    Index("cases_by_age", "updated_at"),
    Index("cases_to_retry", "retry_at"),
    Index("cases_held", "held"),
    Index("cases_to_advance", "to_advance"),
    Index("cases_to_show", "to_show"),
)

events = Table(
    "events",
    metadata,
    Column("case_id", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("body", Text, nullable=False),
)

claims = Table(
    "claims",
    metadata,
    Column("case_id", Integer, primary_key=True, autoincrement=False),
    Column("process", Integer, nullable=False),
)

# Platforms' ids for what has been handled. They outlive erasure, so a late retry restores nothing.
inputs = Table(
    "inputs",
    metadata,
    Column("key", Text, primary_key=True),
    Column("case_id", Integer, nullable=False),
)

# Here and in `inputs`, a meeting stands in `case_id` as its own id with a minus sign.
posts = Table(
    "posts",
    metadata,
    Column("case_id", Integer, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("ref", Text),
    Column("edition", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("at", Double, nullable=False),
    Index("posts_by_ref", "ref"),
)

# Rows are added and deleted, never changed, and `serial` is never reused: the index follows it.
lessons = Table(
    "lessons",
    metadata,
    Column("serial", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("case_id", Integer, unique=True),
    Column("scope", Text, nullable=False),
    Column("learned_at", Double, nullable=False),
    Column("body", Text, nullable=False),
    Index("lessons_by_scope", "scope", "learned_at"),
    Index("lessons_by_time", "learned_at"),
    sqlite_autoincrement=True,
)

audit = Table(
    "audit",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("at", Double, nullable=False),
    Column("case_id", Integer),
    Column("who", Text, nullable=False),
    Column("what", Text, nullable=False),
    Column("model", Text),
    Column("prompt_version", Text),
    Column("calls", Integer, nullable=False),
    Column("prompt_tokens", BigInteger, nullable=False),
    Column("reply_tokens", BigInteger, nullable=False),
    Index("audit_by_time", "at"),
    Index("audit_by_case", "case_id"),
)

switches = Table(
    "switches",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

meetings = Table(
    "meetings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("platform", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("starts_at", Double, nullable=False),
    Column("length", Integer, nullable=False),
    Column("over", Boolean, nullable=False),
    Column("due_at", Double),
    Column("to_show", Boolean, nullable=False),
    Index("meetings_by_channel", "platform", "channel", "starts_at"),
    Index("meetings_due", "due_at"),
    Index("meetings_to_show", "to_show"),
)

meeting_events = Table(
    "meeting_events",
    metadata,
    Column("meeting_id", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("body", Text, nullable=False),
)

# `length` is that of the case's log, or 0 once it is erased. `waiting` is true until the case is
# decided, taken off, or listed for another meeting.
listings = Table(
    "listings",
    metadata,
    Column("case_id", Integer, primary_key=True),
    Column("meeting_id", Integer, primary_key=True),
    Column("length", Integer, nullable=False),
    Column("waiting", Boolean, nullable=False),
    Column("result", Text),
    Column("result_at", Double),
    Column("to_show", Boolean, nullable=False),
    Index("listings_by_meeting", "meeting_id"),
    Index("listings_waiting", "waiting"),
    Index("listings_to_show", "to_show"),
)

# Only those that are still to be done.
actions = Table(
    "actions",
    metadata,
    Column("case_id", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("overdue_at", Double, nullable=False),
    Column("remind_at", Double),
    Index("actions_by_owner", "owner"),
    Index("actions_to_remind", "remind_at"),
)
