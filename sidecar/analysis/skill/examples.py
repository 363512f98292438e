"""Keeps one look at each player from every match, for the server's own model to learn from."""

from collections.abc import Iterator
from math import inf
from zlib import crc32

import numpy as np
from msgspec import Struct

from sidecar.analysis.protocol import MatchSnapshot, Observer
from sidecar.analysis.skill.features import (
    FEATURES,
    Array,
    EvidenceSource,
    age_s,
    has_played,
    rated_members,
    read,
)
from sidecar.records import Aggregate, MatchHeader, Row

KEPT = 24
"""Looks for each player and source."""
_MARKS_S = (30.0, 60.0, 180.0, inf)
"""A match's id picks one. A long look teaches the model how much surer to be than after a short one."""
_LAYOUTS = {source: crc32(" ".join(names).encode()) for source, names in FEATURES.items()}
_PACKED = "<f4"


class StoredExample(Struct, frozen=True, gc=False):
    """`layout` hashes the features' names, so that a look is not misread when those have changed."""

    source: EvidenceSource
    layout: int
    amount: float
    packed: bytes

    def features(self) -> Array:
        return np.frombuffer(self.packed, _PACKED).astype(np.float64)


class StoredExamples(Struct, frozen=True):
    """Oldest first."""

    looks: tuple[StoredExample, ...] = ()

    def of(self, source: EvidenceSource) -> list[StoredExample]:
        layout = _LAYOUTS[source]
        return [look for look in self.looks if look.layout == layout and look.source == source]


def _fold(past: StoredExamples | None, match: StoredExamples, _: MatchHeader) -> StoredExamples:
    both = StoredExamples((past.looks if past else ()) + match.looks)
    return StoredExamples(tuple([look for source in FEATURES for look in both.of(source)[-KEPT:]]))


LOOKS = Aggregate("skill-looks", StoredExamples, StoredExamples, _fold)


class ExampleCollector(Observer):
    """Sees everyone as a newcomer, as the rapid model must."""

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._seen: dict[int, StoredExamples] | None = None

    def observe(self, lobby: MatchSnapshot) -> None:
        wait_s = _MARKS_S[crc32(lobby.header.match.encode()) % len(_MARKS_S)] - age_s(lobby)
        if wait_s > 0:
            self.due = lobby.now + wait_s
        else:
            self.due, self._seen = inf, _look(lobby)

    def rows(self, lobby: MatchSnapshot) -> Iterator[Row]:
        """At the end of the match, which stands in for a mark that it did not reach."""
        seen = _look(lobby) if self._seen is None else self._seen
        for member in lobby.members:
            if member.remembered and has_played(member) and member.session.index in seen:
                yield LOOKS.row(lobby.header.game, member.player.id, "", seen[member.session.index])


def _look(lobby: MatchSnapshot) -> dict[int, StoredExamples]:
    """By stay, since whose each one was is settled only at the end."""
    if not (members := rated_members(lobby)):
        return {}
    found: dict[int, list[StoredExample]] = {}
    for source, readings in read(lobby, members, [0.0] * len(members)).sources.items():
        packed, amounts = readings.features.astype(_PACKED), readings.amount.tolist()
        for member, features, amount in zip(members, packed, amounts, strict=True):
            if amount > 0:
                look = StoredExample(source, _LAYOUTS[source], amount, features.tobytes())
                found.setdefault(member.session.index, []).append(look)
    return {session: StoredExamples(tuple(looks)) for session, looks in found.items()}
