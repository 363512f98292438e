"""The known players of one game, with the views that are fitted to them.

Everything here is a function of the stored state as it stands, not of the order in which it changed, so a
restarted daemon says the same as one that kept running.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Self

import numpy as np

from sidecar.analysis.identity.address import AddressView
from sidecar.analysis.identity.company import CompanyView
from sidecar.analysis.identity.metric import InputView, PlayView
from sidecar.analysis.identity.nickname import NicknameView
from sidecar.analysis.identity.params import IdentityParams
from sidecar.analysis.identity.prior import Attendance
from sidecar.analysis.identity.profiles import (
    PROFILES,
    Profile,
    weighted_sum,
    weights_of,
)
from sidecar.analysis.identity.role import RoleView
from sidecar.analysis.identity.settings import SettingsView
from sidecar.analysis.identity.technique import TechniqueView
from sidecar.analysis.identity.timing import TimingView
from sidecar.analysis.identity.vectorize import BASELINE_MAX_WEIGHT, BASELINE_PEOPLE
from sidecar.analysis.identity.views import BehaviourView, View
from sidecar.match.aggregates import ACCOUNTS, Account
from sidecar.messages import Candidate, Player
from sidecar.state import StateCache

VIEWS: tuple[type[View], ...] = (
    PlayView,
    InputView,
    TechniqueView,
    SettingsView,
    AddressView,
    NicknameView,
    RoleView,
    CompanyView,
    TimingView,
)
"""Every kind of evidence."""


class Gallery:
    def __init__(self, state_cache: StateCache, game: str, params: IdentityParams) -> None:
        self.params, self._state_cache = params, state_cache
        self.profiles = state_cache.table(PROFILES, game)
        self.accounts = state_cache.table(ACCOUNTS)
        kinds = (kind for kind in VIEWS if issubclass(kind, BehaviourView) or not params.behaviour_only)
        self.views = {kind.name: kind(state_cache, game, params) for kind in kinds}
        self.behaviour = {name: view for name, view in self.views.items() if isinstance(view, BehaviourView)}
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

    @property
    def watched(self) -> Collection[str]:
        return self._state_cache.watched

    def columns(self, players: Iterable[str]) -> list[int]:
        """Of those who are candidates."""
        return [self.column[player] for player in players if player in self.column]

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
        if profile and account and account.enrolled and self._is_recognisable(profile, account):
            self.known[player] = profile
        else:
            self.known.pop(player, None)
        (self._bots.add if account and account.bot else self._bots.discard)(player)
        return self.known.get(player) is not before

    def _is_recognisable(self, profile: Profile, account: Account) -> bool:
        """A person can be known again by a name or by settings, however little they played."""
        if not (self.params.behaviour_only or account.bot):
            return True
        return any(vector.weight >= self.params.min_weight for vector in profile.views.values())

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
