"""What the pipeline hands back."""

from dataclasses import dataclass, field

from sidecar.messages import Publication
from sidecar.records import Case, MatchRecord


@dataclass(frozen=True, slots=True)
class Boundary:
    """A point between matches. A pipeline made from `resume` and fed the later events carries on the same.

    `position` counts the events before it, since the start of the log.
    """

    position: int
    resume: bytes


@dataclass(slots=True)
class Step:
    """One tick or one end of a match. The knowledge must take it in before the pipeline goes on."""

    publications: list[Publication] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    record: MatchRecord | None = None
    boundary: Boundary | None = None
    repeat: bool = False
    """The match had been learned before, and taught nothing this time."""
