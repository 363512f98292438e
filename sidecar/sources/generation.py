"""One file that may hold a stretch of the log, and what its content says about it."""

import os
from contextlib import closing
from functools import cached_property
from pathlib import Path

from sidecar.sources.cursor import HEAD_BYTES, TAIL_BYTES, Place, Trail, digest, ladder
from sidecar.sources.logfile import LogFile


class RotationUnderWayError(Exception):
    """The files moved while they were being examined. Look again."""


def trail_to(place: Place, file: LogFile) -> Trail | None:
    """The trail that ends at `place`, if this file has that place."""
    head = file.read_at(0, min(place.offset, HEAD_BYTES))
    if ladder(head) != place.head:
        return None
    length = min(place.offset, TAIL_BYTES)
    tail = file.read_at(place.offset - length, length)
    return Trail(place.offset, head, tail) if digest(tail) == place.tail else None


class Generation:
    """A file as it was when its folder was listed. It keeps no descriptor: there may be hundreds."""

    def __init__(self, path: Path, stat: os.stat_result) -> None:
        self.path = path
        self.stat = stat
        with closing(self.open()) as file:
            self.head = file.read_at(0, HEAD_BYTES)
            self.is_compressed = file.is_compressed
            self.unknown_archive = file.unknown_archive
        self.mark = digest(self.head)

    def open(self) -> LogFile:
        try:
            file = LogFile(self.path)
        except FileNotFoundError:
            raise RotationUnderWayError from None
        if not os.path.samestat(file.stat(), self.stat):
            file.close()
            raise RotationUnderWayError
        return file

    def has(self, place: Place) -> bool:
        if not ladder(self.head).startswith(place.head):
            return False
        with closing(self.open()) as file:
            return trail_to(place, file) is not None

    def stops_short_of(self, place: Place) -> bool:
        """Whether this looks like a copy of the file with `place`, taken before that place was written."""
        return place.head.startswith(ladder(self.head[: place.offset])) and self._end[0] < place.offset

    def is_start_of(self, other: "Generation") -> bool:
        if not other.head.startswith(self.head):
            return False
        with closing(other.open()) as file:
            return self.is_start_of_file(file)

    def is_start_of_file(self, file: LogFile) -> bool:
        if file.read_at(0, len(self.head)) != self.head:
            return False
        length, tail = self._end
        return file.read_at(length - len(tail), len(tail)) == tail

    @cached_property
    def _end(self) -> tuple[int, bytes]:
        with closing(self.open()) as file:
            length = file.length()
            return length, file.read_at(max(0, length - TAIL_BYTES), min(length, TAIL_BYTES))
