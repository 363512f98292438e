"""The prior: who a returning player is likely to be, from when and how often each candidate has played."""

from collections.abc import Collection, Iterator, Mapping
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.identity.params import IdentityParams
from sidecar.analysis.identity.profiles import KEPT_SAMPLES, Floats, Profile

_ROW = np.dtype([("first", np.int64), ("last", np.int64), ("came_back", bool), ("bot", bool)], align=True)


class Attendance:
    """The candidates in order of id, in arrays of which a match changes only a few rows."""

    def __init__(self, params: IdentityParams) -> None:
        self._params = params
        self.ids: list[str] = []
        self.column: dict[str, int] = {}
        self.played = 0
        """The number of matches up to the last that any candidate was in."""
        self._rows = np.zeros(0, _ROW)
        self._serials = np.zeros((0, KEPT_SAMPLES))
        """Of each one's kept matches. The rest of a row is minus infinity."""
        self._latest_first: list[int] = []

    @property
    def bots(self) -> NDArray[np.bool_]:
        return self._rows["bot"]

    @property
    def first_serials(self) -> NDArray[np.int64]:
        return self._rows["first"]

    def update(self, known: Mapping[str, Profile], changed: Collection[str], bots: Collection[str]) -> None:
        if any((player in known) != (player in self.column) for player in changed):
            self._renumber(known, changed)
        for player in changed:
            if profile := known.get(player):
                at, serials = self.column[player], [sample.serial for sample in profile.samples]
                came_back = (
                    max(serials[-1] - profile.first_serial, profile.matches) >= self._params.one_visit_matches
                )
                self._rows[at] = profile.first_serial, serials[-1], came_back, player in bots
                self._serials[at] = serials + [-np.inf] * (KEPT_SAMPLES - len(serials))
        self.played = int(self._serials.max(initial=-1)) + 1
        self._latest_first = (-self._rows["last"]).argsort(kind="stable").tolist()

    def latest_first(self) -> Iterator[str]:
        return map(self.ids.__getitem__, self._latest_first)

    def log_prior(self) -> Floats:
        """Who a returning player is likely to be. It sums to 1, so more candidates bring no more alerts."""
        ages = self.played + self._params.recent_matches - self._serials
        shares = np.reciprocal(ages, out=ages).sum(axis=1) ** self._params.activity_power
        prior: Floats = np.log(shares / shares.sum())
        return prior

    def returning_odds(self) -> float:
        """The odds that an unfamiliar account is someone known, before any of its play is seen.

        Nobody labels aliases, so this goes by the kind of server: the accounts that came back against those
        that left after one visit. It is never better than even.
        """
        came_back = self._rows["came_back"]
        left = ~came_back & (self.played - self._rows["last"] > self._params.one_visit_matches)
        assumed = self._params.assumed_accounts
        return min(float((assumed + came_back.sum()) / (assumed + left.sum())), 1.0)

    def newcomers(self) -> int:
        """How many of the candidates first came lately."""
        return int((self._rows["first"] >= self.played - self._params.newcomer_matches).sum())

    def _renumber(self, known: Mapping[str, Profile], changed: Collection[str]) -> None:
        """A newcomer's row is left for `update` to fill."""
        joined = [player for player in changed if player in known and player not in self.column]
        # Nearly in order already, which makes the sort cheap.
        self.ids = sorted([*filter(known.__contains__, self.ids), *joined])
        if self.column:
            was = np.fromiter(map(self.column.get, self.ids, repeat(0)), np.intp, len(self.ids))
            self._rows, self._serials = self._rows[was], self._serials[was]
        else:
            self._rows, self._serials = np.zeros(len(self.ids), _ROW), np.zeros((len(self.ids), KEPT_SAMPLES))
        self.column = dict(zip(self.ids, range(len(self.ids)), strict=True))
