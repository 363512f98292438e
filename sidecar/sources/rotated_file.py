"""One file that may hold a stretch of the log, and what its content says about it."""

import os
from contextlib import closing
from functools import cached_property
from pathlib import Path

from sidecar.sources.base import CHUNK_BYTES
from sidecar.sources.checkpoint import (
    DISTINCT_BYTES,
    HEAD_BYTES,
    TAIL_BYTES,
    Checkpoint,
    Fingerprinter,
    digest,
    ladder,
)
from sidecar.sources.logfile import LogFile


class RotationUnderWayError(Exception):
    """The files moved while they were being examined. Look again."""


def trail_to(place: Checkpoint, file: LogFile) -> Fingerprinter | None:
    """The trail that ends at `place`, if this file has that place."""
    head = file.read_at(0, min(place.offset, HEAD_BYTES))
    if ladder(head) != place.head:
        return None
    length = min(place.offset, TAIL_BYTES)
    tail = file.read_at(place.offset - length, length)
    return Fingerprinter(place.offset, head, tail) if digest(tail) == place.tail else None


class RotatedFile:
    """A file as it was when its folder was listed. It keeps no descriptor: there may be hundreds."""

    def __init__(self, path: Path, stat: os.stat_result) -> None:
        self.path = path
        self.stat = stat
        with closing(self.open()) as file:
            self.head = file.read_at(0, HEAD_BYTES)
            self.is_compressed = file.is_compressed
            self.unknown_archive = file.unknown_archive
        self._has: dict[Checkpoint, bool] = {}

    def open(self) -> LogFile:
        try:
            file = LogFile(self.path)
        except FileNotFoundError:
            raise RotationUnderWayError from None
        if not os.path.samestat(file.stat(), self.stat):
            file.close()
            raise RotationUnderWayError
        return file

    def has(self, place: Checkpoint) -> bool:
        if not ladder(self.head).startswith(place.head):
            return False
        if place not in self._has:
            with closing(self.open()) as file:
                self._has[place] = trail_to(place, file) is not None
        return self._has[place]

    def end(self) -> Checkpoint:
        length, tail = self._end
        return Checkpoint(length, ladder(self.head), digest(tail))

    def once_ended_at(self, place: Checkpoint) -> bool:
        """It may have grown since, unless it was then so short that any newer file could start that way."""
        return self.has(place) and (place.offset >= DISTINCT_BYTES or len(self.head) == place.offset)

    def stops_short_of(self, place: Checkpoint) -> bool:
        """Whether this looks like a copy of the file with `place`, taken before that place was written."""
        return place.head.startswith(ladder(self.head[: place.offset])) and self._end[0] < place.offset

    def is_start_of(self, other: "RotatedFile") -> bool:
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
            length, tail = 0 if file.is_compressed else max(0, self.stat.st_size - TAIL_BYTES), b""
            while chunk := file.read_at(length, CHUNK_BYTES):
                length, tail = length + len(chunk), (tail + chunk)[-TAIL_BYTES:]
            return length, tail
