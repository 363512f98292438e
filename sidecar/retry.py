"""Waiting before another try."""

import asyncio
import random
from contextlib import suppress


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
