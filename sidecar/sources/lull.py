"""Tells with one system call that a log is as it was, which is what most looks at it find."""

import os
import time
from pathlib import Path

from sidecar.sources.descriptors import changed_ns

_TRUSTED_S = 1.0  # a file system with coarse or cached times can hide a change
_CLOCK_TICK_NS = 20_000_000


class Lull:
    def __init__(self, path: Path) -> None:
        self._path = os.fspath(path)
        self._marks: tuple[int, ...] = ()
        self._until = 0.0

    def begin(self, stat: os.stat_result) -> None:
        """`stat` was taken before a read that left nothing unread."""
        if time.time_ns() - changed_ns(stat) > _CLOCK_TICK_NS:  # or the next change might get the same time
            self._marks, self._until = _marks(stat), time.monotonic() + _TRUSTED_S

    def lasts(self) -> bool:
        try:
            if time.monotonic() < self._until and _marks(os.stat(self._path)) == self._marks:  # noqa: PTH116
                return True
        except OSError:  # a full look names the cause
            pass
        self._until = 0.0
        return False


def _marks(stat: os.stat_result) -> tuple[int, ...]:
    return stat.st_dev, stat.st_ino, stat.st_size, changed_ns(stat)
