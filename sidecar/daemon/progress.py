"""Tells the admin, in the daemon's log, how the reading of one game log is going."""

import time
from collections import Counter
from pathlib import Path

import structlog

from sidecar.messages import MatchSummary
from sidecar.parsers import Reader, known_formats
from sidecar.pipeline import Step
from sidecar.sources import Batch
from sidecar.sources.feed import WRONG_SECRET
from sidecar.sources.folder_index import is_folder_or_glob

PROGRESS_EVERY_S = 3.0
SKIPS_EVERY_S = 600.0


class ProgressLog:
    def __init__(self, server: str, log: Path | str) -> None:
        self._log = structlog.get_logger().bind(server=server)
        self._path = log
        self._progress_due = time.monotonic() + PROGRESS_EVERY_S
        self._old_matches = 0
        self._old_cases: set[str] = set()
        self._said_unknown = self._said_parser = False
        self._said_faults: set[str] = set()
        self._skips: Counter[str] = Counter()
        self._skips_due: dict[str, float] = {}

    def store_replaced(self) -> None:
        self._log.info("the store was restored or replaced")

    def opened(self, *, log_before: str | None) -> None:
        """`log_before` is the one that the server's checkpoint is for."""
        log, resumed = self._path, log_before == str(self._path)
        if log_before and not resumed:
            self._log.warning(
                "this server name last followed another log, whose place is now given up;"
                " if they are two game servers, give each its own --server",
                before=log_before,
            )
        if isinstance(log, str):
            self._log.info("listening", log=log)
        elif not log.exists() and not is_folder_or_glob(log):
            self._log.info("waiting for the log to appear", log=str(log))
        else:
            self._log.info("resuming the log" if resumed else "reading the log from its start", log=str(log))

    def skipped(self, counts: Counter[str]) -> None:
        """Each cause is told at once, then only now and then; a wrong secret only once."""
        self._skips += counts
        now = time.monotonic()
        for cause, total in self._skips.items():
            if counts[cause] and now >= self._skips_due.get(cause, now):
                self._skips_due[cause] = float("inf") if cause == WRONG_SECRET else now + SKIPS_EVERY_S
                self._log.warning(f"skipped input: {cause}", so_far=total)

    def read(self, batch: Batch, reader: Reader) -> None:
        if batch.skipped:
            self.skipped(Counter({"line too long": batch.skipped}))
        if reader.parser and not self._said_parser:
            self._said_parser = True
            self._log.info("recognised the log", parser=reader.parser)
        for fault in reader.faults:
            if fault not in self._said_faults:
                self._said_faults.add(fault)
                self._log.error(f"in the log, {fault}")
        if batch.old and time.monotonic() >= self._progress_due:
            self._progress_due = time.monotonic() + PROGRESS_EVERY_S
            self._log.info("catching up", percent=100 * batch.done // max(1, batch.total), lines=reader.lines)

    def idle(self, reader: Reader) -> None:
        if reader.parser is None and reader.unknown and not self._said_unknown:
            self._said_unknown = True
            self._log.warning(
                f"the log is in no known format so far; those known are {known_formats()}",
                log=str(self._path),
            )

    def caught_up(self, reader: Reader) -> None:
        if reader.lines:
            counts = {"matches": self._old_matches, "alerts_in_inbox": len(self._old_cases)}
            old = counts if self._old_matches else {}
            self._log.info("caught up; following", lines=reader.lines, not_understood=reader.unknown, **old)

    def step(self, step: Step, *, backlog: bool) -> None:
        summaries = [each.message for each in step.publications if isinstance(each.message, MatchSummary)]
        if backlog:
            self._old_matches += len(summaries)
            self._old_cases.update(case.alert.case for case in step.cases)
            return
        for summary in summaries:
            self._log.info("match ended", map=summary.map, mode=summary.mode, players=len(summary.players))
        for alert in (case.alert for case in step.cases):
            self._log.info(
                "alert", kind=alert.kind, case=alert.case, state=alert.state, revision=alert.revision
            )
