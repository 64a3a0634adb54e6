"""Meetings, their lists, and actions. No existing table changes."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "meetings",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("starts_at", sa.Double(), nullable=False),
        sa.Column("length", sa.Integer(), nullable=False),
        sa.Column("over", sa.Boolean(), nullable=False),
        sa.Column("due_at", sa.Double()),
        sa.Column("to_show", sa.Boolean(), nullable=False),
    )
    op.create_index("meetings_by_channel", "meetings", ["platform", "channel", "starts_at"])
    op.create_index("meetings_due", "meetings", ["due_at"])
    op.create_index("meetings_to_show", "meetings", ["to_show"])
    op.create_table(
        "meeting_events",
        sa.Column("meeting_id", sa.Integer(), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_table(
        "listings",
        sa.Column("case_id", sa.Integer(), primary_key=True),
        sa.Column("meeting_id", sa.Integer(), primary_key=True),
        sa.Column("length", sa.Integer(), nullable=False),
        sa.Column("waiting", sa.Boolean(), nullable=False),
        sa.Column("result", sa.Text()),
        sa.Column("result_at", sa.Double()),
        sa.Column("to_show", sa.Boolean(), nullable=False),
    )
    op.create_index("listings_by_meeting", "listings", ["meeting_id"])
    op.create_index("listings_waiting", "listings", ["waiting"])
    op.create_index("listings_to_show", "listings", ["to_show"])
    op.create_table(
        "actions",
        sa.Column("case_id", sa.Integer(), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("overdue_at", sa.Double(), nullable=False),
        sa.Column("remind_at", sa.Double()),
    )
    op.create_index("actions_by_owner", "actions", ["owner"])
    op.create_index("actions_to_remind", "actions", ["remind_at"])
