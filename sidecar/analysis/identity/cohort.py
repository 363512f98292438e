"""Chooses the matches from which a view learns what is usual."""

from collections.abc import Iterable, Mapping
from heapq import nsmallest

from sidecar.analysis.identity.profiles import Profile, Sketch

_PEOPLE = 64
_SETTLED_MATCHES = 4
_ENOUGH_SETTLED = 4


class Cohort:
    """The recent matches of those with most, and of equals those who played last. None is doubtful."""

    def __init__(self, view: str, samples: int) -> None:
        self._view, self._samples = view, samples
        self._before_serial = -1
        self._ranked: dict[str, tuple[int, int, str, list[Sketch]]] = {}

    def choose(
        self, known: Mapping[str, Profile], changed: Iterable[str], before_serial: int
    ) -> list[list[Sketch]]:
        if before_serial != self._before_serial:
            self._before_serial, self._ranked, changed = before_serial, {}, known
        for player in changed:
            self._ranked.pop(player, None)
            profile = known.get(player)
            if profile and self._view in profile.views:
                self._rank(player, profile)
        return [sketches for *_, sketches in nsmallest(_PEOPLE, self._ranked.values())]

    def _rank(self, player: str, profile: Profile) -> None:
        samples = [
            sample
            for sample in profile.samples
            if sample.serial < self._before_serial and self._view in sample.views and not sample.doubtful
        ][-self._samples :]
        if samples:
            sketches = [sample.views[self._view] for sample in samples]
            self._ranked[player] = -len(samples), -samples[-1].serial, player, sketches


def settled(people: list[list[Sketch]]) -> list[list[Sketch]]:
    """Leaves out new accounts, if enough others remain.

    One may be an alias, and taking it for a second person teaches a metric to discount what the two share.
    """
    regulars = [matches for matches in people if len(matches) >= _SETTLED_MATCHES]
    return regulars if len(regulars) >= _ENOUGH_SETTLED else people
