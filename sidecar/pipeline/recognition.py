"""Decides which learned match, if any, the one in the log is."""

from collections.abc import Iterable

from sidecar.fingerprints import Fingerprint
from sidecar.ids import digest
from sidecar.state import StateCache

MAX_SIGHTINGS = 1000


class SeenMatches:
    """How often this log has shown each commonplace match of late. The second time, it is a second match."""

    def __init__(self, counts: dict[str, int] | None = None) -> None:
        self.counts = counts or {}

    def add(self, match: Fingerprint) -> int:
        """Returns how often it had been seen before."""
        if not match.commonplace:
            return 0
        looks = digest(match.opening, match.score)
        before = self.counts.pop(looks, 0)
        self.counts[looks] = before + 1
        if len(self.counts) > MAX_SIGHTINGS:
            del self.counts[next(iter(self.counts))]
        return before


def key_of(match: Fingerprint, seen_before: int, state_cache: StateCache) -> str:
    """The key under which it is learned already, or else a free one."""
    if not match.commonplace or not (others := _learned_alike(match, state_cache)):
        return match.opening
    copies = [key for key, other in others if other is None or _looks_like(match, other)]
    if seen_before < len(copies):
        return copies[seen_before]
    if match.cut:
        for key, other in others:
            if other and other.events > match.events and match.is_placed_as(other):
                return key
    keys = (digest(match.opening, str(number)) for number in range(len(others) + 1))
    return next(key for key in keys if key not in state_cache.learned)


def outgrown(match: Fingerprint, marks: Iterable[str], state_cache: StateCache, *, ended: bool) -> list[str]:
    """The keys of the cut copies that this one replaces."""
    found = state_cache.fingerprints.cut_at(dict.fromkeys(marks))
    return [key for key, cut in found if cut.is_outgrown_by(match, ended=ended)]


def _learned_alike(match: Fingerprint, state_cache: StateCache) -> list[tuple[str, Fingerprint | None]]:
    """A match that version 0.1.0 learned has a key and no fingerprint."""
    opening = match.opening
    bare = opening in state_cache.learned and opening not in state_cache.fingerprints.by_key
    return [*([(opening, None)] if bare else []), *state_cache.fingerprints.opening_as(opening)]


def _looks_like(match: Fingerprint, other: Fingerprint) -> bool:
    return match.score == other.score and match.may_share_log(other)
