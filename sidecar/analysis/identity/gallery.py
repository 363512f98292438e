"""The known players of one game, as matrices that follow the stored profiles.

Everything here is a function of the books as they stand, not of the order in which they changed, so a
restarted daemon says the same as one that kept running.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from sidecar.analysis.identity.cohort import Cohort, settled
from sidecar.analysis.identity.map_effects import GroundShifts, yardstick
from sidecar.analysis.identity.metric import Metric, lengths, units
from sidecar.analysis.identity.pasts import Pasts
from sidecar.analysis.identity.prior import Attendance
from sidecar.analysis.identity.profiles import (
    COMPANY,
    KEPT_SAMPLES,
    PROFILES,
    FeatureVector,
    Floats,
    Mask,
    Profile,
    pooled_weights,
)
from sidecar.analysis.identity.technique import TechniqueView
from sidecar.analysis.identity.vectorize import INPUT, PLAY, VIEWS
from sidecar.match.aggregates import ACCOUNTS
from sidecar.state import StateCache

MIN_WEIGHT = 0.45
"""The least play that makes a candidate: nine kills and deaths, or 25 s of input."""
REFIT_EVERY = 8
_EARLY_MATCHES = 16
_PLAYERS_PER_SPARE_ROW = 32
_PLACED_AT_ONCE = 256
"""More than this would not stay in the processor's cache, and are not worth remembering."""
_COHORT_SAMPLES = KEPT_SAMPLES - REFIT_EVERY
_RIDGES = {PLAY: 4.0, INPUT: 0.3}

Probe: TypeAlias = tuple[FeatureVector | None, FeatureVector | None]
"""An account's stored mean and its sketch in this match."""


@dataclass(frozen=True, slots=True)
class Similarity:
    """With a row for each account asked about and a column for each known player.

    `trust` runs from 0 to 1, with how much has been seen of both. `on_ground` is what the cosine gains
    from how the known player plays on the maps where the account was seen.
    """

    cosine: Floats
    trust: Floats
    on_ground: Floats


class View:
    """The known players in one view."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._cohort: list[list[FeatureVector]] = []
        self._chooser = Cohort(name, _COHORT_SAMPLES)
        self._known: dict[str, Profile] = {}
        self._unplaced: set[str] = set()
        """Those who changed since the last comparison with everyone, which a backlog seldom needs."""
        self._rows: dict[str, int] = {}
        self._directions = np.zeros((0, 0))
        """A player keeps their row, so that a match moves only those who were in it. It is laid out by
        columns, which makes a comparison with thousands a third faster."""
        self._row_weights = np.zeros(0)
        self._free: list[int] = []
        self._columns = np.zeros(0, dtype=np.intp)
        self._trust = np.zeros(0)
        self._shifts: GroundShifts | None = None
        self.metric: Metric | None = None

    def update(self, known: dict[str, Profile], changed: set[str], before_serial: int) -> None:
        cohort = settled(self._chooser.choose(known, changed, before_serial))
        if cohort != self._cohort:
            self._cohort, self._rows = cohort, {}
            self.metric = Metric.fit(cohort, _RIDGES[self._name]) if cohort else None
            self._shifts = GroundShifts(self.metric, PLAY) if self.metric and self._name == PLAY else None
        if self.metric is None:
            self._directions, self._known, self._unplaced = np.zeros((0, 0)), {}, set()
        else:
            self._known = known
            self._unplaced |= changed

    def compare(
        self,
        accounts: Sequence[Probe],
        by_ground: Sequence[Sequence[tuple[str, FeatureVector]]] = (),
        possible: Mask | None = None,
    ) -> Similarity | None:
        """`by_ground` is the same accounts' `play`, split by map and mode. It is weighed where `possible`."""
        if self.metric is None:
            return None
        self._catch_up(self.metric)
        placed, weights = _mean_of(self.metric.placed, accounts)
        trust = _trust_in(weights, self.metric)[:, None] * self._trust
        cosine = (units(placed) @ self._directions.T).take(self._columns, axis=1)
        if not (self._shifts and by_ground):
            return Similarity(cosine, trust, np.zeros(cosine.shape))
        on_ground = self._shifts.agreement(by_ground, cosine * trust, possible)
        on_ground /= np.maximum(lengths(placed) * weights, 1e-9)[:, None]
        return Similarity(cosine, trust, on_ground)

    def compare_each(
        self, matches: Sequence[FeatureVector | None], owners: Sequence[Profile]
    ) -> Similarity | None:
        """Each match with the profile in the same place, and nobody else."""
        if self.metric is None:
            return None
        vectors = [*matches, *(owner.views.get(self._name) for owner in owners)]
        ours, theirs = units(self.metric.placed(vectors)).reshape(2, len(matches), -1)
        weights, known = np.array([vector.weight if vector else 0.0 for vector in vectors]).reshape(2, -1)
        trust = _trust_in(weights, self.metric) * _trust_in_known(known)
        return Similarity((ours * theirs).sum(axis=1), trust, np.zeros(len(matches)))

    def _catch_up(self, metric: Metric) -> None:
        known, changed = self._known, self._unplaced
        if not changed:
            return
        self._place(metric, known, changed)
        self._columns = np.fromiter(map(self._rows.__getitem__, known), np.intp, len(known))
        self._trust = _trust_in_known(self._row_weights[self._columns])
        if self._shifts:
            self._shifts.update(known, changed)
        self._unplaced = set()

    def _place(self, metric: Metric, known: dict[str, Profile], changed: set[str]) -> None:
        """Starts afresh if the metric is new."""
        for gone in [player for player in changed if player in self._rows and player not in known]:
            row = self._rows.pop(gone)
            self._directions[row] = self._row_weights[row] = 0.0
            self._free.append(row)
        stale = sorted(player for player in changed if player in known)
        if not self._rows:
            stale, self._rows = list(known), {}
            size = len(known) + len(known) // _PLAYERS_PER_SPARE_ROW
            self._directions, self._row_weights = (
                np.zeros((size, len(metric.codes)), order="F"),
                np.zeros(size),
            )
            self._free = list(reversed(range(size)))
        elif len(known) > (held := len(self._directions)):
            more = len(known) + len(known) // _PLAYERS_PER_SPARE_ROW - held
            self._directions = np.hstack([self._directions.T, np.zeros((len(metric.codes), more))]).T
            self._row_weights = np.concatenate([self._row_weights, np.zeros(more)])
            self._free += reversed(range(held, held + more))
        self._rows.update([(player, self._free.pop()) for player in stale if player not in self._rows])
        rows = [self._rows[player] for player in stale]
        vectors = [known[player].views.get(self._name) for player in stale]
        if len(rows) <= _PLACED_AT_ONCE:
            self._directions[rows] = units(metric.placed(vectors))
        else:
            for at in range(0, len(rows), _PLACED_AT_ONCE):
                some = slice(at, at + _PLACED_AT_ONCE)
                self._directions[_run(rows[some])] = metric.directions(metric.deviations(vectors[some]))
        self._row_weights[rows] = [vector.weight if vector else 0.0 for vector in vectors]


def _run(rows: list[int]) -> slice | list[int]:
    """Consecutive rows are filled several times as fast through a slice."""
    end = rows[0] + len(rows)
    return slice(rows[0], end) if rows == list(range(rows[0], end)) else rows


def _trust_in(weights: Floats, metric: Metric) -> Floats:
    """Among very few people, nothing shows what is unusual."""
    return np.sqrt(weights / (weights + 1)) * (1 - 1 / metric.people)


def _trust_in_known(weights: Floats) -> Floats:
    return np.sqrt(weights / (weights + 2))


def pooled(metric: Metric, accounts: Sequence[Probe]) -> tuple[Floats, Floats]:
    """Each account's mean deviation over its past and this match, and the weight of that mean."""
    return _mean_of(metric.deviations, accounts)


def _mean_of(
    rows_of: Callable[[Sequence[FeatureVector | None]], Floats], accounts: Sequence[Probe]
) -> tuple[Floats, Floats]:
    weights = np.array([pooled_weights(*account) for account in accounts])
    parts = rows_of([vector for account in accounts for vector in account])
    sums = parts[::2] * weights[:, :1] + parts[1::2] * weights[:, 1:]
    totals = weights.sum(axis=1)
    return sums / np.maximum(totals, 1e-9)[:, None], totals


class Gallery:
    def __init__(self, state_cache: StateCache, game: str) -> None:
        self.profiles = state_cache.table(PROFILES, game)
        self.accounts = state_cache.table(ACCOUNTS)
        self._watched = (self.profiles.watch(), self.accounts.watch())
        self._known: dict[str, Profile] = {}
        self._last_serials: dict[str, int] = {}
        self._attendance = Attendance()
        self._in_order: dict[str, Profile] = {}
        self._bots: set[str] = set()
        self.views = {name: View(name) for name in VIEWS}
        self.technique = TechniqueView()
        self.pasts = Pasts(self._known)
        self.ids: list[str] = []
        """The candidates, in the order of the columns."""
        self.column: dict[str, int] = {}
        self.bots = np.zeros(0, dtype=bool)
        self.first_serials = np.zeros(0, dtype=np.int64)
        self.log_prior = np.zeros(0)
        self.returning_odds = 1.0
        self.next_serial = 0
        self._yardsticks: dict[str, dict[int, float]] = {}

    @classmethod
    def of(cls, state_cache: StateCache, game: str) -> "Gallery":
        gallery = state_cache.derived((PROFILES.name, game), lambda: cls(state_cache, game))
        gallery._catch_up()
        return gallery

    def latest_first(self) -> Iterator[str]:
        """The candidates, by when they last played."""
        return self._attendance.latest_first()

    def yardstick(self, ground: str) -> dict[int, float]:
        if ground not in self._yardsticks:
            self._yardsticks[ground] = yardstick(map(self._known.__getitem__, self.latest_first()), ground)
        return self._yardsticks[ground]

    def _catch_up(self) -> None:
        touched = {player for keys in self._watched for player, _ in keys}
        if not touched:
            return
        for keys in self._watched:
            keys.clear()
        changed = {player for player in touched if self._review(player)}
        self.next_serial = max(self._last_serials.values(), default=-1) + 1
        if changed:
            self._rebuild(changed)

    def _review(self, player: str) -> bool:
        """Whether the candidates have changed."""
        profile, account = self.profiles.get(player), self.accounts.get(player)
        if profile is None:
            self._last_serials.pop(player, None)
        else:
            self._last_serials[player] = profile.samples[-1].serial
        before = self._known.pop(player, None)
        self._bots.discard(player)
        enough = profile and any(vector.weight >= MIN_WEIGHT for vector in profile.views.values())
        if profile and enough and account and account.enrolled:
            self._known[player] = profile
            if account.bot:
                self._bots.add(player)
        return self._known.get(player) is not before

    def _rebuild(self, changed: set[str]) -> None:
        attendance = self._attendance
        attendance.update(self._known, changed, self._bots)
        if attendance.ids is self.ids:
            self._in_order.update((p, self._known[p]) for p in changed if p in self._known)
        else:
            self._in_order = dict(
                zip(attendance.ids, map(self._known.__getitem__, attendance.ids), strict=True)
            )
        self.ids, self.column, self.bots = attendance.ids, attendance.column, attendance.bots
        self.first_serials = attendance.first_serials
        self.log_prior, self.returning_odds = attendance.log_prior(), attendance.returning_odds()
        known, played = self._in_order, attendance.played
        self._yardsticks.clear()
        self.pasts.forget(player for player in changed if player not in known)
        # The metric's matches change only now and then, as a new metric moves every profile.
        before_serial = played if played < _EARLY_MATCHES else played - played % REFIT_EVERY
        for view in self.views.values():
            view.update(known, changed, before_serial)
        self.technique.update(known, changed, before_serial)


class CoPlayIndex:
    """Who has played beside whom, in any game."""

    def __init__(self, state_cache: StateCache) -> None:
        self._table = state_cache.table(COMPANY)
        self._changed = self._table.watch()
        self._others: defaultdict[str, set[str]] = defaultdict(set)

    @classmethod
    def of(cls, state_cache: StateCache) -> "CoPlayIndex":
        return state_cache.derived(COMPANY.name, lambda: cls(state_cache))

    def beside(self, player: str) -> set[str]:
        while self._changed:
            pair = self._changed.pop()
            fact = self._table.get(*pair)
            for one, other in (pair, pair[::-1]):
                (self._others[one].add if fact and fact.holds else self._others[one].discard)(other)
                if not self._others[one]:
                    del self._others[one]
        return self._others.get(player, set())
