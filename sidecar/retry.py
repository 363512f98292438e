"""Living through a failure: how long to wait before the next try, and logging an outage only once."""

import asyncio
import random
import threading
from collections.abc import Hashable
from contextlib import suppress

BROKER_OUTAGE = "broker"
STORE_OUTAGE = "store"


class Backoff:
    """Exponential back-off, with jitter so that a fleet does not return all at once."""

    def __init__(self, first_s: float = 0.2, longest_s: float = 15.0) -> None:
        self._first_s = self._next_s = first_s
        self._longest_s = longest_s

    def pause(self) -> float:
        """The seconds to wait after one more failure."""
        pause, self._next_s = self._next_s, min(2 * self._next_s, self._longest_s)
        return random.uniform(pause / 2, pause)

    def reset(self) -> None:
        self._next_s = self._first_s


async def is_set_within(event: asyncio.Event, seconds: float | None) -> bool:
    """Waits for that long, unless the event comes first."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


class Outages:
    """An outage has a name, and lasts for as long as any server is affected. Any thread may call."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._affected: dict[str, set[Hashable]] = {}

    def join(self, outage: str, who: Hashable) -> bool:
        """True if the outage begins with this, and so is to be logged."""
        with self._lock:
            is_new = outage not in self._affected
            self._affected.setdefault(outage, set()).add(who)
            return is_new

    def leave(self, outage: str, who: Hashable) -> bool:
        """True if the outage ends with this."""
        with self._lock:
            if self._affected.get(outage) == {who}:
                del self._affected[outage]
                return True
            self._affected.get(outage, set()).discard(who)
            return False
