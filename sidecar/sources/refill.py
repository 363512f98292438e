"""Recognises a log that was emptied and is being written again from its start, as an FTP upload does."""

import time

from sidecar.sources.cursor import Place, ladder

STALLED_S = 30.0
LONGEST_S = 600.0


class Refill:
    def __init__(self) -> None:
        self._place, self._size = Place(), 0
        self._began = self._grew = 0.0

    def may_reach(self, place: Place, head: bytes, size: int, *, head_read: bytes) -> bool:
        """Whether to wait for the file that starts with `head`. `head_read` is empty after a restart."""
        agrees = place.head.startswith(ladder(head)) and head_read.startswith(head[: len(head_read)])
        if size >= place.offset or not agrees:
            return False
        now = time.monotonic()
        if place != self._place:
            self._place, self._began, self._grew = place, now, now
        if size != self._size:
            self._size, self._grew = size, now
        return now - self._grew < STALLED_S and now - self._began < LONGEST_S
