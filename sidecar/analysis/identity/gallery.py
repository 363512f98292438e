"""The known players of one game, with the views that are fitted to them.

Everything here is a function of the stored state as it stands, not of the order in which it changed, so a
restarted daemon says the same as one that kept running.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Self

import numpy as np

from sidecar.analysis.identity.metric import MetricView
from sidecar.analysis.identity.params import IdentityParams
from sidecar.analysis.identity.prior import Attendance
from sidecar.analysis.identity.profiles import (
    INPUT,
    PLAY,
    PROFILES,
    TECHNIQUE,
    Profile,
    weighted_sum,
    weights_of,
)
from sidecar.analysis.identity.technique import TechniqueView
from sidecar.analysis.identity.vectorize import BASELINE_MAX_WEIGHT, BASELINE_PEOPLE
from sidecar.analysis.identity.views import View
from sidecar.match.aggregates import ACCOUNTS
from sidecar.messages import Candidate, Player
from sidecar.state import StateCache


def make_views(params: IdentityParams) -> dict[str, View]:
    """Every kind of evidence, by the name that a message's `basis` gives it."""
    return {
        PLAY: MetricView(PLAY, params),
        INPUT: MetricView(INPUT, params),
        TECHNIQUE: TechniqueView(params),
    }


class Gallery:
    def __init__(self, state_cache: StateCache, game: str, params: IdentityParams) -> None:
        self.params = params
        self.profiles = state_cache.table(PROFILES, game)
        self.accounts = state_cache.table(ACCOUNTS)
        self.views = make_views(params)
        self.attendance = Attendance(params)
        self.known: dict[str, Profile] = {}
        """The candidates, in the order of the columns."""
        self.ids: list[str] = []
        self.column: dict[str, int] = {}
        self.log_prior = np.zeros(0)
        self.next_serial = 0
        self._changes = (self.profiles.watch(), self.accounts.watch())
        self._last_serials: dict[str, int] = {}
        self._bots: set[str] = set()
        self._baselines: dict[str, dict[int, float]] = {}

    @classmethod
    def of(cls, state_cache: StateCache, game: str, params: IdentityParams) -> Self:
        gallery = state_cache.derived((PROFILES.name, game, params), lambda: cls(state_cache, game, params))
        gallery._catch_up()
        return gallery

    def player(self, known: str) -> Player:
        account = self.accounts.get(known)
        name, verified = (account.name, account.verified) if account else (known, False)
        return Player(id=known, name=name, verified=verified)

    def candidate(self, known: str, p: float) -> Candidate:
        account = self.accounts.get(known)
        name, verified = (account.name, account.verified) if account else (known, False)
        return Candidate(id=known, name=name, verified=verified, p=round(float(p), 4))

    def latest_first(self) -> Iterator[str]:
        """The candidates, by when they last played."""
        return self.attendance.latest_first()

    def map_baseline(self, key: str) -> dict[int, float]:
        """By code, the summed shares of the last few who have played on a map. No one person dominates."""
        if key not in self._baselines:
            maps = (self.known[player].grounds for player in self.latest_first())
            vectors = list(islice((each[key].shares for each in maps if key in each), BASELINE_PEOPLE))
            codes, sums = weighted_sum(vectors, np.minimum(weights_of(vectors), BASELINE_MAX_WEIGHT))
            self._baselines[key] = dict(zip(codes.tolist(), sums.tolist(), strict=True))
        return self._baselines[key]

    def _catch_up(self) -> None:
        touched = {player for keys in self._changes for player, _ in keys}
        if not touched:
            return
        for keys in self._changes:
            keys.clear()
        changed = {player for player in touched if self._review(player)}
        self.next_serial = max(self._last_serials.values(), default=-1) + 1
        if changed:
            self._refit(changed)

    def _review(self, player: str) -> bool:
        """Takes in one account, and says whether the candidates have changed."""
        profile, account = self.profiles.get(player), self.accounts.get(player)
        if profile is None:
            self._last_serials.pop(player, None)
        else:
            self._last_serials[player] = profile.samples[-1].serial
        before = self.known.get(player)
        enough = profile and any(vector.weight >= self.params.min_weight for vector in profile.views.values())
        if profile and enough and account and account.enrolled:
            self.known[player] = profile
        else:
            self.known.pop(player, None)
        (self._bots.add if account and account.bot else self._bots.discard)(player)
        return self.known.get(player) is not before

    def _refit(self, changed: set[str]) -> None:
        attendance, params = self.attendance, self.params
        attendance.update(self.known, changed, self._bots)
        if attendance.ids is not self.ids:
            self.ids, self.column = attendance.ids, attendance.column
            self.known = {player: self.known[player] for player in self.ids}
        self.log_prior = attendance.log_prior()
        self._baselines.clear()
        played = attendance.played
        before_serial = played if played < params.refit_always_until else played - played % params.refit_every
        for view in self.views.values():
            view.fit(self.known, changed, before_serial)
