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
    review: MatchRecord | None = None
    """A repeat that has a banned or watched player, whose rows the store takes if they had expired."""
    relearned: bool = False
    """The store did take some."""
    withdrawn: list[str] = field(default_factory=list)
    """The keys of matches that were learned cut short, and of which this log has more."""
    cases_before: dict[str, Case | None] = field(default_factory=dict)
    """If the record is cut short, each case that its match has revised, as it was before."""

    @property
    def is_lasting(self) -> bool:
        """Whether a store has anything to do with it."""
        changes = self.record or self.cases or self.review or self.withdrawn
        return bool(changes) or any(each.durable for each in self.publications)
