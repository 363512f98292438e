"""The interface of a view, which is one kind of evidence on who somebody is, and what the views share.

A new kind of evidence is a class with the three methods of `View`, and one line in `gallery.make_views`.
"""

from bisect import bisect_left, insort
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from sidecar.analysis.identity.explain import Explanation
from sidecar.analysis.identity.profiles import FeatureVector, Floats, Profile
from sidecar.match.accounts import Member


@dataclass(frozen=True, slots=True)
class Probe:
    """The evidence on someone who is to be recognised: their earlier matches, and the latest by view."""

    past: Profile | None
    latest: dict[str, FeatureVector]
    map_key: str | None = None
    """Where `latest` was played. With None, it is not compared map by map."""

    def vectors(self, view: str) -> tuple[FeatureVector | None, FeatureVector | None]:
        return self.past.views.get(view) if self.past else None, self.latest.get(view)

    @property
    def matches(self) -> int:
        return (self.past.matches if self.past else 0) + bool(self.latest)


class Subject(NamedTuple):
    """A member of the match in hand, with the evidence on them."""

    member: Member
    probe: Probe

    @property
    def id(self) -> str:
        return self.member.player.id


class View(Protocol):
    def fit(self, known: Mapping[str, Profile], changed: Collection[str], before_serial: int) -> None:
        """Follows the known players, who are in the order of the gallery's columns.

        `changed` were added, altered or removed since the last call. What is usual on this server is learned
        only from the matches before `before_serial`, which moves seldom.
        """

    def score(self, probes: Sequence[Probe], against: Sequence[Profile] | None = None) -> Floats | None:
        """The log likelihood ratio of one person to two, with a row for each probe.

        It has a column for each known player, or for each of `against`. Where either side has no evidence
        the ratio is 0, and a view that has learned nothing yet returns None.
        """

    def explain(self, probe: Probe, known: Profile, names: Collection[str]) -> Explanation:
        """What speaks for and against their being one person. `names` are those of the habits."""


class _Rank(NamedTuple):
    """The first two are negated, so that the best sorts first."""

    matches: int
    last_serial: int
    player: str
    vectors: list[FeatureVector]


class Cohort:
    """Chooses the matches that a view learns from: the latest of the players who have most."""

    def __init__(self, view: str, people: int, samples: int) -> None:
        self._view, self._people, self._samples = view, people, samples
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
        return [rank.vectors for rank in self._ranked[: self._people]]

    def _rank(self, player: str, profile: Profile) -> None:
        earlier = [sample for sample in profile.samples if sample.serial < self._before_serial]
        if len(earlier) < len(profile.samples):
            self._ahead.add(player)
        if samples := [each for each in earlier if self._view in each.views]:
            vectors = [sample.views[self._view] for sample in samples[-self._samples :]]
            self._ranks[player] = _Rank(-len(vectors), -samples[-1].serial, player, vectors)
            insort(self._ranked, self._ranks[player])
