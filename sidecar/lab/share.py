"""A count of successes among trials."""

from collections.abc import Iterable
from typing import NamedTuple, Self


class Share(NamedTuple):
    hits: int
    trials: int

    @classmethod
    def of(cls, outcomes: Iterable[bool]) -> Self:
        listed = list(outcomes)
        return cls(sum(listed), len(listed))

    @classmethod
    def pooled(cls, shares: Iterable["Share"]) -> Self:
        listed = list(shares)
        return cls(sum(share.hits for share in listed), sum(share.trials for share in listed))

    @property
    def percent(self) -> float:
        return 100 * self.hits / self.trials

    def __str__(self) -> str:
        return f"{self.percent:.0f}% ({self.hits}/{self.trials})"
