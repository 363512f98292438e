"""Keeps one look at each player from every match, for the server's own model to learn from."""

from collections.abc import Iterator
from math import inf
from zlib import crc32

import numpy as np
from msgspec import Struct

from sidecar.analysis.protocol import Lobby, Observer
from sidecar.analysis.skill.readings import FEATURES, Array, Source, age_s, has_played, rated_members, read
from sidecar.records import Ledger, MatchHeader, Row

KEPT = 24
"""Looks for each player and source."""
_MARKS_S = (30.0, 60.0, 180.0, inf)
"""A match's id picks one. A long look teaches the model how much surer to be than after a short one."""
_LAYOUTS = {source: crc32(" ".join(names).encode()) for source, names in FEATURES.items()}
_PACKED = "<f4"


class StoredLook(Struct, frozen=True, gc=False):
    """`layout` hashes the features' names, so that a look is not misread when those have changed."""

    source: Source
    layout: int
    amount: float
    packed: bytes

    def features(self) -> Array:
        return np.frombuffer(self.packed, _PACKED).astype(np.float64)


class Looks(Struct, frozen=True):
    """Oldest first."""

    looks: tuple[StoredLook, ...] = ()

    def of(self, source: Source) -> list[StoredLook]:
        layout = _LAYOUTS[source]
        return [look for look in self.looks if look.layout == layout and look.source == source]


def _fold(past: Looks | None, match: Looks, _: MatchHeader) -> Looks:
    both = Looks((past.looks if past else ()) + match.looks)
    return Looks(tuple([look for source in FEATURES for look in both.of(source)[-KEPT:]]))


LOOKS = Ledger("skill-looks", Looks, Looks, _fold)


class EarlyLook(Observer):
    """Sees everyone as a newcomer, as the rapid model must."""

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._seen: dict[int, Looks] | None = None

    def observe(self, lobby: Lobby) -> None:
        wait_s = _MARKS_S[crc32(lobby.header.match.encode()) % len(_MARKS_S)] - age_s(lobby)
        if wait_s > 0:
            self.due = lobby.now + wait_s
        else:
            self.due, self._seen = inf, _look(lobby)

    def rows(self, lobby: Lobby) -> Iterator[Row]:
        """At the end of the match, which stands in for a mark that it did not reach."""
        seen = _look(lobby) if self._seen is None else self._seen
        for member in lobby.members:
            if member.remembered and has_played(member) and member.stay.index in seen:
                yield LOOKS.row(lobby.header.game, member.player.id, "", seen[member.stay.index])


def _look(lobby: Lobby) -> dict[int, Looks]:
    """By stay, since whose each one was is settled only at the end."""
    if not (members := rated_members(lobby)):
        return {}
    found: dict[int, list[StoredLook]] = {}
    for source, readings in read(lobby, members, [0.0] * len(members)).sources.items():
        packed, amounts = readings.features.astype(_PACKED), readings.amount.tolist()
        for member, features, amount in zip(members, packed, amounts, strict=True):
            if amount > 0:
                look = StoredLook(source, _LAYOUTS[source], amount, features.tobytes())
                found.setdefault(member.stay.index, []).append(look)
    return {stay: Looks(tuple(looks)) for stay, looks in found.items()}
