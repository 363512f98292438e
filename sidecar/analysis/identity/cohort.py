"""Chooses the matches from which a view learns what is usual."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sidecar.analysis.identity.profiles import FeatureVector, Profile

_PEOPLE = 64
_SETTLED_MATCHES = 4
_ENOUGH_SETTLED = 4


class _Rank(NamedTuple):
    """The first two are negated, so that the best sorts first."""

    matches: int
    last_serial: int
    player: str
    vectors: list[FeatureVector]


class Cohort:
    """The recent matches of those with most, and of equals those who played last. None is doubtful."""

    def __init__(self, view: str, samples: int) -> None:
        self._view, self._samples = view, samples
        self._before_serial = -1
        self._ranks: dict[str, _Rank] = {}
        self._ranked: list[_Rank] = []
        self._ahead: set[str] = set()
        """Those with matches that do not count yet. Nobody else's rank moves with `before_serial`."""

    def choose(
        self, known: Mapping[str, Profile], changed: Iterable[str], before_serial: int
    ) -> list[list[FeatureVector]]:
        if before_serial < self._before_serial:
            changed = {*changed, *self._ranks}
        elif before_serial > self._before_serial:
            changed = {*changed, *self._ahead}
        self._before_serial = before_serial
        for player in changed:
            if rank := self._ranks.pop(player, None):
                del self._ranked[bisect_left(self._ranked, rank)]
            self._ahead.discard(player)
            profile = known.get(player)
            if profile and self._view in profile.views:
                self._rank(player, profile)
        return [rank.vectors for rank in self._ranked[:_PEOPLE]]

    def _rank(self, player: str, profile: Profile) -> None:
        earlier = [sample for sample in profile.samples if sample.serial < self._before_serial]
        if len(earlier) < len(profile.samples):
            self._ahead.add(player)
        if samples := [each for each in earlier if self._view in each.views and not each.doubtful]:
            vectors = [sample.views[self._view] for sample in samples[-self._samples :]]
            self._ranks[player] = _Rank(-len(vectors), -samples[-1].serial, player, vectors)
            insort(self._ranked, self._ranks[player])


def settled(people: list[list[FeatureVector]]) -> list[list[FeatureVector]]:
    """Leaves out new accounts, if enough others remain.

    One may be an alias, and taking it for a second person teaches a metric to discount what the two share.
    """
    regulars = [matches for matches in people if len(matches) >= _SETTLED_MATCHES]
    return regulars if len(regulars) >= _ENOUGH_SETTLED else people
