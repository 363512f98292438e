"""Tells a new visit from the joins that games repeat at each match, map change and reconnection."""

from math import inf

from msgspec import Struct

from sidecar.events import Join
from sidecar.ids import mask
from sidecar.match.session import PlayerSession

AWAY_S = 300.0
"""A longer absence ends a visit. So does missing the whole of a match."""
MAX_VISITORS = 4096


class Visitors(Struct):
    """Who has been here lately. It is saved between matches, and knows each visitor only by a hash.

    `now` is the log's time, made to run on where the stamps start again.
    """

    last_seen: dict[str, float] = {}
    now: float = 0.0
    stamp: float | None = None
    date_at_zero: float | None = None

    def advance(self, stamp: float | None, date: float | None = None) -> None:
        if stamp is not None:
            self.now += 0.0 if self.stamp is None else max(stamp - self.stamp, 0.0)
            self.stamp = stamp
        if date is not None:
            if self.date_at_zero is not None:
                self.now = max(self.now, date - self.date_at_zero)
            self.date_at_zero = date - self.now

    def see(self, visitor: Join | PlayerSession) -> bool:
        """Notes that they are here, and returns whether that begins a visit."""
        before = self.last_seen.pop(key := _key(visitor), -inf)
        self.last_seen[key] = self.now
        if len(self.last_seen) > MAX_VISITORS:
            del self.last_seen[next(iter(self.last_seen))]
        return self.now - before > AWAY_S

    def end_match(self, sessions: list[PlayerSession], stamp: float | None, *, played: bool) -> None:
        """Some logs never say that anyone left, so only those who were in the match count as still here."""
        self.advance(stamp)
        for session in sessions:
            if session.present:
                self.see(session)
        took_part = set(map(_key, sessions))
        self.last_seen = {
            key: at
            for key, at in self.last_seen.items()
            if self.now - at <= AWAY_S and (key in took_part or not played)
        }


def _key(visitor: Join | PlayerSession) -> str:
    return mask(visitor.account or visitor.name)
