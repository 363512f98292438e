"""The names of a game's habits. Profiles hold only checksums, so nothing else can put one into words."""

from collections.abc import Iterable

from msgspec import Struct

from sidecar.records import Aggregate, Key, MatchHeader, Row
from sidecar.state import StateCache

MAX_NAMES = 2048
"""For one player, as a log can invent weapons without end."""


class Names(Struct, frozen=True):
    names: tuple[str, ...]


def _fold(known: Names | None, new: Names, _: MatchHeader) -> Names:
    return Names(tuple(sorted(dict.fromkeys((*(known.names if known else ()), *new.names)))[:MAX_NAMES]))


HABIT_NAMES = Aggregate("identity-habit-names", Names, Names, _fold)
"""Scoped by game. A name is kept with the players of the first match that had it, not with everyone.

Once they are all gone, the next match that has it brings it back.
"""


class Vocabulary:
    def __init__(self, state_cache: StateCache, game: str) -> None:
        self._game, self._table = game, state_cache.table(HABIT_NAMES, game)
        self._changed = self._table.watch()
        self._names: set[str] = set()
        self._read: dict[Key, tuple[str, ...]] = {}

    @classmethod
    def of(cls, state_cache: StateCache, game: str) -> "Vocabulary":
        return state_cache.derived((HABIT_NAMES.name, game), lambda: cls(state_cache, game))

    def names(self) -> set[str]:
        lost = False
        while self._changed:
            key = self._changed.pop()
            before, state = self._read.pop(key, ()), self._table.states.get(key)
            if state:
                self._read[key] = state.names
                self._names.update(state.names)
            lost = lost or not set(state.names if state else ()).issuperset(before)
        if lost:
            self._names = set().union(*self._read.values())
        return self._names

    def rows(self, seen: set[str], players: Iterable[str]) -> list[Row]:
        """What a match adds, which is mostly nothing."""
        new = Names(tuple(sorted(seen - self.names())[:MAX_NAMES]))
        return [HABIT_NAMES.row(self._game, player, "", new) for player in players] if new.names else []
