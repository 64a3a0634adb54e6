"""Phrases that several cards share."""

from datetime import datetime

from mdt.bot.card import lines
from mdt.case.outputs import Ballot, Differential, Summary
from mdt.case.panel import panel
from mdt.case.reply import Reply
from mdt.case.state import Case, Round
from mdt.case.voting import ballots, recommendation, tally

EDITED = "✏️ Based on a message that has since been edited or deleted."
LABELS = {"agreed": "Agreed", "majority": "Majority", "no_consensus": "No consensus"}


def label(case: Case, reply: Reply) -> str:
    if reply.verdict == "block":
        return "Blocked by the safety review"
    unsure = case.config.protocol == "workup" and reply.answer is None
    amended = ", and amended by the safety review" * (reply.verdict == "amend")
    return ("Unsure" if unsure else LABELS[reply.consensus]) + amended


def shortened(text: str, length: int) -> str:
    """For labels whose whole text stands elsewhere in the thread."""
    return text if len(text) <= length else f"{text[: length - 1].rstrip()}…"


def when(moment: datetime) -> str:
    return f"{moment:%d %b %Y %H:%M} UTC"


def tally_lines(case: Case, round: Round) -> str:
    """The count of a round, once it is complete."""
    if differential := case.output(round.topic, Differential):
        return str(differential)
    if case.calls(round.topic, Summary):
        votes = tally(case, round)
    elif len(case.calls(round.topic, Ballot)) == len(panel(case, round)):
        votes = ballots(case, round)
    else:
        return ""
    counts = [
        f"{len(seats)} of {votes.seats}: {shortened(recommendation(case, answer), 200)}"
        for answer, seats in votes.positions.items()
    ]
    silent = votes.seats - votes.opinions
    return lines([*counts, f"{silent} abstained"] if silent else counts)
