"""Reads a log from standard input. What is not asked for stays in the pipe, so the writer waits."""

import os
import select
import stat
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from sidecar.errors import SidecarError
from sidecar.sources.batch import CHUNK_BYTES, Batch
from sidecar.sources.cursor import Lineage, Place, Trail, decode_cursor, encode_cursor, ladder
from sidecar.sources.logfile import cannot_read, refuse_utf16
from sidecar.sources.splitter import LineSplitter

QUIET_S = 1.0
"""A pipe's opening burst is over after a silence this long."""
_NAME = Path("on standard input")


class StdinSource:
    """Given the last run's cursor, it leaves out a repeat of what that run read, as `docker logs` sends."""

    def __init__(
        self, cursor: bytes | None = None, *, fd: int = 0, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.ended = False
        self._fd, self._clock = fd, clock
        try:
            found = os.fstat(fd)
        except OSError as error:
            raise cannot_read(_NAME, error) from None
        is_file = stat.S_ISREG(found.st_mode)
        self._size = found.st_size - os.lseek(fd, 0, os.SEEK_CUR) if is_file else None
        self._heard_at: float | None = None
        self._in_burst, self._at_end = True, False
        self._trail, self._splitter, self._place = Trail(), LineSplitter(), Place()
        self._known = _known_place(cursor)
        self._spool: IO[bytes] | None = None
        """Holds the start of the input until it proves to be a repeat or not."""

    def read(self) -> Batch | None:
        if self.ended:
            return None
        try:
            return self._compare(self._known) if self._known else self._read_on()
        except OSError as error:
            raise cannot_read(_NAME, error) from None

    def close(self) -> None:
        if self._spool:
            self._spool.close()
            self._spool = None

    def _take(self, most: int) -> bytes:
        if self._at_end:
            return b""
        if not select.select([self._fd], [], [], 0)[0]:
            self._heard_at = self._clock() if self._heard_at is None else self._heard_at
            self._in_burst &= self._clock() - self._heard_at < QUIET_S
            return b""
        chunk = os.read(self._fd, min(most, CHUNK_BYTES))
        self._heard_at, self._at_end = self._clock(), not chunk
        return chunk

    def _compare(self, known: Place) -> Batch | None:
        trail = self._trail
        chunk = self._take(known.offset - trail.offset)
        self._spool = self._spool or tempfile.TemporaryFile()  # noqa: SIM115
        self._spool.write(chunk)
        trail.advance(chunk)
        gave_up = self._at_end or (trail.offset > 0 and not chunk and not self._in_burst)
        if trail.place() == known:
            self.close()
            self._known, self._place, self._splitter = None, known, LineSplitter(trail.head)
        elif gave_up or trail.offset == known.offset or not known.head.startswith(ladder(trail.head)):
            self._spool.seek(0)
            self._known, self._trail = None, Trail()
        elif not chunk:
            return None
        return Batch([], encode_cursor(known, Lineage()), self._in_burst)

    def _read_on(self) -> Batch | None:
        old_left = (self._size or 0) - self._trail.offset
        chunk = self._spool.read(CHUNK_BYTES) if self._spool else b""
        if not chunk:
            self.close()
            chunk = self._take(old_left if old_left > 0 else CHUNK_BYTES)
        if chunk:
            if not self._trail.offset:
                refuse_utf16(_NAME, chunk)
            lines, skipped = self._splitter.feed(chunk)
            self._place = self._trail.advance(chunk, self._splitter.settled) or self._place
        elif self._at_end:
            self.ended = True
            if not self._splitter.is_mid_line:
                return None
            lines, skipped = self._splitter.finish()
            self._place = self._trail.place()
        else:
            return None
        done = self._trail.offset
        old = self._in_burst if self._size is None else done <= self._size
        return Batch(
            lines, encode_cursor(self._place, Lineage()), old, done, max(done, self._size or 0), skipped
        )


def _known_place(cursor: bytes | None) -> Place | None:
    try:
        place = decode_cursor(cursor)[0] if cursor else Place()
    except SidecarError:  # another kind of source left it, so nothing here repeats
        return None
    return place if place.offset else None
