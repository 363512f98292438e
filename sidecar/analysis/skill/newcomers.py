"""How each account did in its first matches, and what is usual among them."""

from bisect import bisect_left, insort
from math import log

from msgspec import Struct

from sidecar.knowledge import Book, Knowledge
from sidecar.records import Key, Ledger, MatchHeader

NEW_FOR_MATCHES = 5
MIN_FIGHTS = 20


class Debut(Struct, frozen=True):
    """An account's first matches, and its rating after the last of them."""

    matches: int = 0
    kills: int = 0
    deaths: int = 0
    rating: float = 0.0

    @property
    def fights(self) -> int:
        return self.kills + self.deaths

    @property
    def log_ratio(self) -> float:
        return log((self.kills + 1) / (self.deaths + 1))

    def then(self, match: "Debut") -> "Debut":
        if self.matches >= NEW_FOR_MATCHES:  # a merged account's first matches are not the person's
            return self
        return Debut(self.matches + 1, self.kills + match.kills, self.deaths + match.deaths, match.rating)


def _fold(past: Debut | None, match: Debut, _: MatchHeader) -> Debut:
    return (past or Debut()).then(match)


DEBUTS = Ledger("debuts", Debut, Debut, _fold)


class Usual(Struct, frozen=True):
    """Of `count` newcomers: the median rating and share of fights won, and upper quartiles as `strong_`."""

    count: int
    rating: float
    share: float
    strong_rating: float
    strong_log_ratio: float


def usual_debut(knowledge: Knowledge, game: str, but: str) -> Usual | None:
    """Among those with `MIN_FIGHTS`, all `but` one player. None if they are under three."""
    book = knowledge.book(DEBUTS, game)
    return knowledge.derived((DEBUTS.name, game), lambda: _Standings(book)).without((but, ""))


class _Standings:
    """Keeps the debuts in order by each measure, so that no match has to go through them all."""

    def __init__(self, book: Book[Debut]) -> None:
        self._book, self._changed = book, book.watch()
        self._measures: dict[Key, tuple[float, float, float]] = {}
        self._ordered: tuple[list[float], ...] = ([], [], [])

    def without(self, key: Key) -> Usual | None:
        while self._changed:
            changed = self._changed.pop()
            self._put(changed, self._book.states.get(changed))
        self._put(key, None)
        self._changed.add(key)
        ratings, shares, log_ratios = self._ordered
        if len(ratings) < 3:
            return None
        medians = _quantile(ratings, 0.5), _quantile(shares, 0.5)
        return Usual(len(ratings), *medians, _quantile(ratings, 0.75), _quantile(log_ratios, 0.75))

    def _put(self, key: Key, debut: Debut | None) -> None:
        if old := self._measures.pop(key, None):
            for ordered, value in zip(self._ordered, old, strict=True):
                del ordered[bisect_left(ordered, value)]
        if debut and debut.fights >= MIN_FIGHTS:
            new = self._measures[key] = debut.rating, debut.kills / debut.fights, debut.log_ratio
            for ordered, value in zip(self._ordered, new, strict=True):
                insort(ordered, value)


def _quantile(ordered: list[float], share: float) -> float:
    """As `statistics.quantiles` has it, without the sorting."""
    place = share * (len(ordered) + 1)
    below = min(int(place), len(ordered) - 1)
    return ordered[below - 1] * (below + 1 - place) + ordered[below] * (place - below)
