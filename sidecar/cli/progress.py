"""Shows how far a long read has come: a bar on a terminal, an occasional line elsewhere."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

import structlog

from sidecar.replay import Reading

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_S = 0.5
LINE_EVERY_S = 10.0


class ReadingProgress:
    def __init__(self, logs: Sequence[Path], *, bar: bool = True) -> None:
        self.readings: dict[Path, Reading] = {}
        self._total = max(1, sum(log.stat().st_size for log in set(logs) if log.exists()))
        self._wants_bar = bar and sys.stderr.isatty()
        self._due = time.monotonic() + (QUIET_S if self._wants_bar else LINE_EVERY_S)
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def update(self, reading: Reading) -> None:
        self.readings[reading.path] = reading
        if time.monotonic() < self._due:
            return
        done = min(self._total, sum(each.done for each in self.readings.values()))
        if self._wants_bar:
            self._bar = self._bar or self._start_bar()
            self._bar.update(self._bar.task_ids[0], completed=done)
        else:
            structlog.get_logger().info("reading", log=str(reading.path), percent=100 * done // self._total)
            self._due = time.monotonic() + LINE_EVERY_S

    def _start_bar(self) -> "Progress":
        from rich.console import Console
        from rich.progress import Progress

        bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        bar.add_task("Reading", total=self._total)
        bar.start()
        return bar
