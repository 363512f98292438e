"""The in-memory snapshot of what is stored. The pipeline only reads it; its owner refreshes it."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, Literal, NamedTuple, TypeVar, cast

from sidecar.ids import digest
from sidecar.records import Case, Key, Ledger, MatchRecord, StateT

T = TypeVar("T")


class Book(Generic[StateT]):
    """The states of one ledger in one scope. Never rely on their order, which depends on loading."""

    def __init__(self) -> None:
        self.states: dict[Key, StateT] = {}
        self._watchers: list[set[Key]] = []

    def get(self, player: str, other: str = "") -> StateT | None:
        return self.states.get((player, other))

    def put(self, key: Key, state: StateT | None) -> None:
        """Sets a state, or with None deletes it."""
        if state is None:
            self.states.pop(key, None)
        else:
            self.states[key] = state
        for changed in self._watchers:
            changed.add(key)

    def watch(self) -> set[Key]:
        """A set of every key, which each later change adds to. An index empties it as it catches up."""
        self._watchers.append(set(self.states))
        return self._watchers[-1]


class Watch(NamedTuple):
    """Why an admin wants to hear of anyone who plays like this player."""

    reason: Literal["banned", "watched"]
    note: str = ""


class Knowledge:
    def __init__(self) -> None:
        self.books: dict[tuple[str, str], Book[Any]] = {}
        self.cases: dict[str, Case] = {}
        self.learned: set[str] = set()
        """The key of every match that has been folded in."""
        self.tombstones: dict[str, float] = {}
        """When each erased player was erased, by `tombstone` of their id."""
        self.models: dict[str, bytes] = {}
        """Models fitted for this server, by name."""
        self.watched: dict[str, Watch] = {}
        """By the id that the player counts as. It may hold ids that have never played here."""
        self.merged: dict[str, str] = {}
        """For each account merged into another, the id that it counts as, which is never itself a key."""
        self.allowed: set[frozenset[str]] = set()
        """Pairs who may go easy on each other, by the ids that they count as."""
        self._derived: dict[Hashable, object] = {}

    def person(self, player: str) -> str:
        """The id under which this account's play is kept."""
        return self.merged.get(player, player)

    def book(self, ledger: Ledger[Any, StateT], scope: str = "") -> Book[StateT]:
        book = self.books.get((ledger.name, scope))
        if book is None:
            book = self.books[ledger.name, scope] = Book()
        return book

    def derived(self, key: Hashable, build: Callable[[], T]) -> T:
        """An index over the books, built once and shared by every server in the process."""
        if key not in self._derived:
            self._derived[key] = build()
        return cast(T, self._derived[key])

    def learn(self, record: MatchRecord | None, cases: Iterable[Case] = ()) -> None:
        """Does in memory what the store does on disk, for runs that keep nothing."""
        self.cases.update((case.alert.case, case) for case in cases)
        if record is None or record.header.key in self.learned:
            return
        self.learned.add(record.header.key)
        for row in record.rows:
            book = self.book(row.ledger, row.scope)
            book.put(row.key, row.ledger.fold(book.states.get(row.key), row.data, record.header))


def tombstone(player: str) -> str:
    return digest("tombstone", player)
