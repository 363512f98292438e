"""Turns a lobby's counts into habits, in two views that a log may each have or lack.

`play` is fights, pickups and tactics, as differences from the others in the lobby, which takes out most of
what the map and the mode dictate. `input` is keys and turns, which depend little on either.
Movement and aim, where the log has them, are shared out between the two.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import log, sqrt

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.identity import tracking
from sidecar.analysis.identity.profiles import Codes, Floats, Sketch, code_of
from sidecar.analysis.protocol import Lobby
from sidecar.features import combat, items, lives
from sidecar.features.handling import Handling
from sidecar.features.input import Inputs
from sidecar.features.tactics import Tactics
from sidecar.play.members import Member

PLAY, INPUT = "play", "input"
VIEWS = (PLAY, INPUT)
FAMILIES = (combat.Combat, items.Items, lives.Lives, Tactics, Inputs, Handling, *tracking.FAMILIES)

_HALF_TRUSTED_COUNT = 4.0
_HALF_WEIGHT_FIGHTS = 10.0
_HALF_WEIGHT_INPUT_S = 30.0
_MIN_INPUT_S = 3.0
_YARDSTICK_PLAYERS = 5.0
"""How many more players in the lobby the earlier matches on its map count as, at most."""
_RATE_SCALES = {"rate": 0.6, "item_rate": 0.35}
"""Brings the logarithms of rates to about the spread of the roots of shares."""
_TIMED_GROUPS = combat.TIMED_GROUPS | items.TIMED_GROUPS | lives.TIMED_GROUPS


@dataclass(slots=True)
class Observation:
    """One view of a lobby: a sketch for each stay that has evidence, and the names of the habits."""

    sketches: dict[int, Sketch] = field(default_factory=dict)
    names: Sequence[str] = ()
    basis: dict[int, list[str]] = field(default_factory=dict)
    """By stay, the kinds of evidence that the view's own name does not cover."""
    shares: dict[int, Sketch] = field(default_factory=dict)
    """By stay, what it adds to the yardstick of this map and mode."""


def observe(lobby: Lobby, yardstick: Mapping[int, float]) -> dict[str, Observation]:
    """By view. One that the log does not supply is left out."""
    active = [member for member in lobby.members if member.stay.actions]
    tracks = {member.stay.index: tracking.tracked(lobby, member.stay.index) for member in active}
    keys = _input(lobby, active, tracks)
    if not keys.sketches:
        for track in tracks.values():
            track.play |= track.keyed
    views = {PLAY: _play(lobby, active, tracks, yardstick), INPUT: keys}
    for seen in views.values():
        seen.basis = {stay: tracks[stay].basis for stay in seen.sketches}
    return {view: seen for view, seen in views.items() if seen.sketches}


@lru_cache(maxsize=16_384)
def group_of(habit: str) -> str:
    return habit.partition(":")[0]


class _Table:
    """Counts with a row for each stay and a column for each habit."""

    def __init__(self, rows: Sequence[Mapping[str, float]]) -> None:
        self.names = sorted(set().union(*rows))
        self.codes: Codes = np.array([code_of(name) for name in self.names], dtype=np.uint32)
        self.groups = [group_of(name) for name in self.names]
        column = {name: at for at, name in enumerate(self.names)}
        self.counts = np.zeros((len(rows), len(self.names)))
        for counts, row in zip(self.counts, rows, strict=True):
            counts[[column[name] for name in row]] = list(row.values())

    def group_totals(self) -> Floats:
        """In each cell, the row's total over that column's group."""
        numbers = {group: at for at, group in enumerate(dict.fromkeys(self.groups))}
        group = np.array([numbers[name] for name in self.groups], dtype=np.intp)
        totals: Floats = (self.counts @ np.eye(len(numbers))[group])[:, group]
        return totals


def _play(
    lobby: Lobby, active: list[Member], tracks: Mapping[int, tracking.Tracked], yardstick: Mapping[int, float]
) -> Observation:
    fighters = [member for member in active if member.stay.kills or member.stay.deaths]
    analysed = [member for member in fighters if member.analysed]
    # Bots are a poor yardstick for people, so they serve only when there is no other.
    peers = analysed if len(analysed) > 1 else fighters
    if not analysed or len(peers) < 2:
        return Observation()
    tallies = [lobby.features(family) for family in (combat.Combat, items.Items, lives.Lives, Tactics)]
    table = _Table(
        [
            tracks[m.stay.index].play
            | {k: n for tally in tallies for k, n in tally.counts(m.stay.index).items()}
            for m in peers
        ]
    )
    played = np.array([[max(m.stay.played_s(lobby.now, lobby.started), 1.0)] for m in peers])
    rate_scales = np.array([_RATE_SCALES.get(group, 0.0) for group in table.groups])
    shares = _Shares(table)
    # Which items are taken depends on who is here, so a small lobby is a poor guide to what is usual.
    usual = table.counts.sum(axis=0)
    pickups = np.array([group == "item_rate" for group in table.groups], dtype=bool)
    usual[pickups] = shares.usual_counts(usual[pickups], pickups, yardstick)
    rates = _relative_rates(table.counts, played * usual / played.sum())
    values = np.where(rate_scales > 0, rate_scales * rates, shares.relative(yardstick))
    if not lobby.clocked:
        values[:, [group in _TIMED_GROUPS for group in table.groups]] = 0.0
    seen = Observation(names=table.names)
    for at, member in enumerate(peers):
        if member.analysed:
            count = member.stay.kills + member.stay.deaths
            weight = count / (count + _HALF_WEIGHT_FIGHTS)
            seen.sketches[member.stay.index] = Sketch.of(weight, table.codes, values[at])
            seen.shares[member.stay.index] = shares.sketch(at, weight)
    return seen


def _relative_rates(counts: Floats, expected: Floats) -> Floats:
    ratios: Floats = (counts + _HALF_TRUSTED_COUNT) / (expected + _HALF_TRUSTED_COUNT)
    return np.log(ratios)


class _Shares:
    """Roots even out the noise of common and rare things. A group with no counts differs from nobody."""

    def __init__(self, table: _Table) -> None:
        totals = table.group_totals()
        self._codes = table.codes
        self._group_codes: Codes = np.array([code_of(group) for group in table.groups], dtype=np.uint32)
        self._groups, self._group_columns = np.unique(self._group_codes, return_index=True)
        self._trust = totals / (totals + _HALF_TRUSTED_COUNT)
        self._roots = np.sqrt(table.counts / np.maximum(totals, 1.0))
        self._trusted = self._trust * self._roots

    def relative(self, yardstick: Mapping[int, float]) -> Floats:
        """Against the others here, who in a small lobby are too few, and those who played here before."""
        usual, usual_trust = self._earlier(yardstick)
        trust = self._trust.sum(axis=0) - self._trust + usual_trust
        others = (self._trusted.sum(axis=0) - self._trusted + usual) / np.maximum(trust, 1e-9)
        differences: Floats = np.where(trust > 1e-9, (self._roots - others) * self._trust, 0.0)
        return differences

    def usual_counts(
        self, counts: Floats, group: NDArray[np.bool_], yardstick: Mapping[int, float]
    ) -> Floats:
        """The lobby's `counts` in one group, shared out partly as by those who played here before."""
        roots, earlier_trust = (each[group] for each in self._earlier(yardstick))
        if not roots.any():
            return counts
        earlier = counts.sum() * roots**2 / (roots**2).sum()
        trust = self._trust.sum(axis=0)[group]
        blended: Floats = (trust * counts + earlier_trust * earlier) / (trust + earlier_trust)
        return blended

    def _earlier(self, yardstick: Mapping[int, float]) -> tuple[Floats, Floats]:
        """The yardstick's trusted roots and its trust, scaled to the few players that it counts as."""
        usual, trust = (
            np.array([yardstick.get(code, 0.0) for code in codes.tolist()])
            for codes in (self._codes, self._group_codes)
        )
        worth = _YARDSTICK_PLAYERS / (trust + _YARDSTICK_PLAYERS / 2) * (trust > 0)
        return worth * usual, worth * trust

    def sketch(self, row: int, weight: float) -> Sketch:
        """Each habit's root times its group's trust, and that trust under the group's own name."""
        values = np.concatenate([self._trusted[row], self._trust[row, self._group_columns]])
        return Sketch.of(weight, np.concatenate([self._codes, self._groups]), values)


def _input(lobby: Lobby, active: list[Member], tracks: Mapping[int, tracking.Tracked]) -> Observation:
    inputs, handling = lobby.features(Inputs), lobby.features(Handling)
    seconds = {m.stay.index: inputs.seconds(m.stay.index) for m in active if m.analysed and lobby.clocked}
    stays = [stay for stay, observed in seconds.items() if observed >= _MIN_INPUT_S]
    if not stays:
        return Observation()
    grain = _Table([{**handling.counts(stay), **tracks[stay].keyed} for stay in stays])
    statistics = _Table(
        [{f"input:{name}": _tamed(v) for name, v in (inputs.describe(stay) or {}).items()} for stay in stays]
    )
    codes = np.concatenate([grain.codes, statistics.codes])
    values = np.hstack([np.sqrt(grain.counts / np.maximum(grain.group_totals(), 1.0)), statistics.counts])
    sketches = {
        stay: Sketch.of(seconds[stay] / (seconds[stay] + _HALF_WEIGHT_INPUT_S), codes, row)
        for stay, row in zip(stays, values, strict=True)
    }
    return Observation(sketches, [*grain.names, *statistics.names])


def _tamed(statistic: float) -> float:
    """The root of a share, continued smoothly as a logarithm for speeds and rates."""
    return sqrt(max(statistic, 0.0)) if statistic < 1 else 1 + log(statistic) / 2
