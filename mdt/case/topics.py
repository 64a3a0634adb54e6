"""What a model call or a released text is about."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import PlainSerializer, PlainValidator

Subject = Literal[
    "opening", "round", "question", "reading", "records", "brief", "outcome", "checklist"
]


class Topic(NamedTuple):
    """A seat does each task once on a topic. It is stored as text, such as `round 2, panel 1`."""

    subject: Subject
    of: str = ""
    """The number of a round, or the id of a question's message."""
    detail: str = ""

    def __str__(self) -> str:
        return ", ".join(filter(None, [f"{self.subject} {self.of}".strip(), self.detail]))

    @property
    def whole(self) -> "Topic":
        """The topic without its detail."""
        return Topic(self.subject, self.of)

    @property
    def round(self) -> int | None:
        return int(self.of) if self.subject == "round" else None

    def part(self, detail: str) -> "Topic":
        """A narrower topic within this one."""
        return self._replace(detail=", ".join(filter(None, [self.detail, detail])))


OPENING = Topic("opening")
"""The topic of the call that chooses the panel."""


def _read(stored: Any) -> Topic:
    if isinstance(stored, Topic):
        return stored
    head, _, detail = stored.partition(", ")
    subject, _, of = head.partition(" ")
    return Topic(subject, of, detail)


StoredTopic = Annotated[Topic, PlainValidator(_read), PlainSerializer(str, return_type=str)]
