"""How far behind a log the daemon is."""

from collections import deque

from sidecar.sources import Batch

_MAX_SIGHTINGS = 3600


class Lag:
    """A log's own clock cannot be compared with ours, so a byte's wait begins when it is first seen."""

    def __init__(self) -> None:
        self._done = 0
        self._sightings: deque[tuple[float, int]] = deque()
        """When the log was seen to reach each length that has not been read yet."""

    def read(self, batch: Batch) -> None:
        done = batch.done or self._done + batch.size
        if done < self._done:  # the log was emptied
            self._sightings.clear()
        self._done = done

    def waited_s(self, unread_bytes: int, now: float) -> float:
        """How long the oldest of the unread bytes has waited."""
        sightings, length = self._sightings, self._done + unread_bytes
        while sightings and (not unread_bytes or sightings[0][1] <= self._done):
            sightings.popleft()
        if not unread_bytes:
            return 0.0
        if not sightings or sightings[-1][1] < length:
            seen = sightings.pop()[0] if len(sightings) >= _MAX_SIGHTINGS else now
            sightings.append((seen, length))
        return now - sightings[0][0]
