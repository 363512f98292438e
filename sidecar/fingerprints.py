"""What tells a second copy of a match from another match, and a longer copy from a shorter one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct


class Origin(Struct, frozen=True):
    """Where a match was read. A replay has a `server` only if it was told one. `log` hashes the path."""

    server: str = ""
    log: str = ""
    followed: bool = False

    def is_other_server(self, other: "Origin") -> bool:
        """A server may be renamed, its log may be moved, and a replay may be of anyone's log."""
        comparable = self.followed == other.followed and self.server and other.server
        return bool(comparable) and self.server != other.server and self.log != other.log


class Cut(Struct, frozen=True):
    """The input ended before the match was seen to. Any longer copy has `mark` among its opening's marks.

    `torn` says that the last line had no end, so that its events may be wrong. The mark precedes them.
    """

    mark: str
    torn: bool = False


class Fingerprint(Struct, frozen=True):
    """A stored format. It names nobody.

    `previous` stands for the match before in the log. A `commonplace` match says so little that another
    can look exactly like it. A `vague` opening means something only at its place in the log.
    """

    opening: str
    events: int
    score: str
    previous: str
    origin: Origin
    commonplace: bool
    vague: bool
    cut: Cut | None = None

    @property
    def is_cached(self) -> bool:
        """Whether the key alone does not settle this match, so that the state cache needs its fingerprint."""
        return self.commonplace or self.cut is not None

    def may_share_log(self, other: "Fingerprint") -> bool:
        """Two servers may have the same duel, but hardly the same two matches running."""
        same_past = bool(self.previous) and self.previous == other.previous
        return same_past or not (self.commonplace and self.origin.is_other_server(other.origin))

    def is_placed_as(self, other: "Fingerprint") -> bool:
        """Whether a cut match stands where another does that opens the same."""
        return not self.vague or (self.previous == other.previous and self.may_share_log(other))

    def is_part_of(self, other: "Fingerprint") -> bool:
        """Whether this is a cut match that adds nothing to another, which has its mark."""
        if self.cut is None or not self.is_placed_as(other):
            return False
        return other.events > self.events or (self.cut.torn and other.events == self.events)

    def is_outgrown_by(self, other: "Fingerprint", *, ended: bool) -> bool:
        """Whether this is a cut match, of which another that has its mark is a better copy."""
        if self.cut is None or not self.is_placed_as(other):
            return False
        if other.events > self.events:
            return True
        mended = other.cut is None or (not other.cut.torn and other.events == self.events)
        return ended and self.cut.torn and mended


class Fingerprints:
    """Those of the learned matches that their keys alone do not settle: the cut and the commonplace."""

    def __init__(self) -> None:
        self.by_key: dict[str, Fingerprint] = {}
        self._by_opening: defaultdict[str, list[str]] = defaultdict(list)
        self._by_mark: defaultdict[str, list[str]] = defaultdict(list)

    def put(self, key: str, fingerprint: Fingerprint) -> None:
        self.discard(key)
        self.by_key[key] = fingerprint
        self._by_opening[fingerprint.opening].append(key)
        if fingerprint.cut:
            self._by_mark[fingerprint.cut.mark].append(key)

    def discard(self, key: str) -> None:
        if fingerprint := self.by_key.pop(key, None):
            self._by_opening[fingerprint.opening].remove(key)
            if fingerprint.cut:
                self._by_mark[fingerprint.cut.mark].remove(key)

    def opening_as(self, opening: str) -> list[tuple[str, Fingerprint]]:
        """In the order in which they were learned."""
        return [(key, self.by_key[key]) for key in self._by_opening.get(opening, ())]

    def cut_at(self, marks: Iterable[str]) -> Iterator[tuple[str, Fingerprint]]:
        return ((key, self.by_key[key]) for mark in marks for key in self._by_mark.get(mark, ()))
