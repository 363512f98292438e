"""Turns a log's stamps into seconds into the match, whatever the server's clock does."""

from msgspec import Struct

from sidecar.events import Event, Hurt, Kill, Pickup

JITTER_S = 5.0
"""Stamps this far out of order are late lines. Further back, the clock was reset."""
JUMP_S = 1800.0
"""A longer gap is a change of clock, or a server that slept."""
AFTER_JUMP_S = 10.0

_NOMINAL_S: dict[type[Event], float] = {Kill: 3.0, Hurt: 0.25, Pickup: 0.25}


class Clock(Struct):
    """Never runs back. Until it sees a stamp, it counts each event as a typical stretch of play."""

    now: float = 0.0
    stamp: float | None = None

    def advance(self, event: Event) -> float:
        stamp = event.t
        if stamp is None:
            if self.stamp is None:
                self.now += _NOMINAL_S.get(type(event), 0.0)
        elif self.stamp is None:
            self.stamp = stamp
        elif (gap := stamp - self.stamp) > 0.0:
            self.now += gap if gap <= JUMP_S else AFTER_JUMP_S
            self.stamp = stamp
        elif gap < -JITTER_S:
            self.stamp = stamp
        return self.now
