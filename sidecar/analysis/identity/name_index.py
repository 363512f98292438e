"""Finds the accounts whose names are like a given one, without looking at the rest: a trigram index."""

from array import array
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from sidecar.analysis.identity.spelling import spellings

_LEAST_SHARE = 0.45
"""Of a name's trigrams. One wrong letter in six leaves half of them."""


class NameIndex:
    """What it finds depends only on the names that it holds, not on the order in which they came."""

    def __init__(self) -> None:
        self._rows: dict[str, int] = {}
        self._players: list[str] = []
        self._names: list[tuple[str, ...]] = []
        self._free: list[int] = []
        self._postings: dict[str, array[int]] = {}
        """For each trigram, the rows of the accounts that have worn it."""

    def __len__(self) -> int:
        return len(self._rows)

    def names(self, player: str) -> tuple[str, ...]:
        return self._names[self._rows[player]] if player in self._rows else ()

    def put(self, player: str, names: tuple[str, ...]) -> bool:
        """Sets an account's names, or with none removes it. Says whether anything changed."""
        if names == self.names(player):
            return False
        if player not in self._rows:
            if not self._free:
                self._free.append(len(self._players))
                self._players.append("")
                self._names.append(())
            self._rows[player] = self._free.pop()
        row = self._rows[player]
        before, after = _trigrams_of(self._names[row]), _trigrams_of(names)
        for trigram in before - after:
            self._postings[trigram].remove(row)
            if not self._postings[trigram]:
                del self._postings[trigram]
        for trigram in after - before:
            self._postings.setdefault(trigram, array("I")).append(row)
        self._players[row], self._names[row] = player if names else "", names
        if not names:
            self._free.append(self._rows.pop(player))
        return True

    def nearest(self, letters: str, most: int) -> list[str] | None:
        """Up to `most` accounts that share more trigrams with it than the rest. None if more have all."""
        trigrams = _trigrams(f"^{letters}$")
        rows, shared = self._count(trigrams)
        least = int(np.partition(shared, -most - 1)[-most - 1]) if len(rows) > most else 0
        if least == len(trigrams):
            return None
        near = (shared > max(least, 1)) & (shared >= _LEAST_SHARE * len(trigrams))
        return [self._players[row] for row in rows[near].tolist()]

    def holding(self, letters: str, most: int) -> list[str] | None:
        """The accounts that have worn every trigram of these letters. None if there are more than `most`."""
        trigrams = _trigrams(letters if len(letters) > 3 else f"^{letters}$")
        rows, shared = self._count(trigrams)
        rows = rows[shared == len(trigrams)]
        return [self._players[row] for row in rows.tolist()] if len(rows) <= most else None

    def _count(self, trigrams: Iterable[str]) -> tuple[NDArray[np.uintc], NDArray[np.intp]]:
        postings = b"".join(self._postings[each] for each in trigrams if each in self._postings)
        return np.unique(np.frombuffer(postings, np.uintc), return_counts=True)


def _trigrams(text: str) -> set[str]:
    return {text[at : at + 3] for at in range(len(text) - 2)}


def _trigrams_of(names: Iterable[str]) -> set[str]:
    """Each word is marked off too, so that a short one can be found."""
    found: set[str] = set()
    for name in names:
        for spelling in spellings(name):
            found |= _trigrams(f"^{spelling.letters}$")
            for word in spelling.words if len(spelling.words) > 1 else ():
                found |= _trigrams(f"^{word}$")
    return found
