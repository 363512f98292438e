"""Replays a log without the analyses, or a sample small enough to read in seconds."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from sidecar.errors import SidecarError
from sidecar.events import Event, Fight, Join, MatchInfo, MatchStart
from sidecar.pipeline import Pipeline
from sidecar.replay import Reading, without_withdrawn
from sidecar.replay.census import Census
from sidecar.replay.driver import drive_events
from sidecar.replay.findings import Findings
from sidecar.replay.reading import read_events
from sidecar.settings import AnalysisSettings
from sidecar.sources import read_finished
from sidecar.sources.base import CHUNK_BYTES, Batch
from sidecar.sources.lines import LineSplitter
from sidecar.sources.logfile import LogFile, cannot_read
from sidecar.state import StateCache

SAMPLE_BYTES = 16 * 2**20
_ARCHIVES = (".gz", ".xz", ".bz2")
_USUAL_COMPRESSION = 10
_SPELLED_BYTE = re.compile(r"\\x[89a-f][0-9a-f].")
"""Not at the end of a name, where the engine may have cut a character of UTF-8 in two."""


@dataclass
class Contents:
    """What the events show of how the server logs, whether or not their play counts."""

    game: str = "unknown"
    kinds: Counter[type[Event]] = field(default_factory=Counter)
    stamped: bool = False
    has_positions: bool = False
    has_locations: bool = False
    undecoded_name: str = ""
    """A name with a byte that the `encoding` setting could not decode."""

    def watch(self, batches: Iterable[list[Event] | None]) -> Iterator[list[Event] | None]:
        for events in batches:
            for event in events or ():
                self._note(event)
            yield events

    def _note(self, event: Event) -> None:
        self.kinds[type(event)] += 1
        self.stamped = self.stamped or event.t is not None
        if isinstance(event, Fight):
            self.has_positions = self.has_positions or event.victim_position is not None
            self.has_locations = self.has_locations or bool(event.location)
        elif isinstance(event, Join) and _SPELLED_BYTE.search(event.name):
            self.undecoded_name = event.name
        elif isinstance(event, MatchStart | MatchInfo) and event.game and event.game != "unknown":
            self.game = event.game


@dataclass(frozen=True)
class Survey:
    readings: list[Reading]
    partial: bool
    contents: Contents
    census: Census

    @property
    def parser(self) -> str | None:
        return next((each.parser for each in reversed(self.readings) if each.parser), None)

    @property
    def faults(self) -> list[str]:
        return list(dict.fromkeys(fault for each in self.readings for fault in each.faults))


def survey_log(logs: Sequence[Path], settings: AnalysisSettings, sample_bytes: int = SAMPLE_BYTES) -> Survey:
    """`logs` are oldest first."""
    sample, contents = _Sample(logs, sample_bytes), Contents()
    by_path: dict[Path, Reading] = {}
    batches = read_events(sample.logs, lambda reading: by_path.update({reading.path: reading}), sample.read)
    pipeline = Pipeline(settings, StateCache(), analyses=(), periodic=False)
    findings = Findings.of(without_withdrawn(drive_events(contents.watch(batches), pipeline)))
    readings = list(by_path.values())
    if not any(reading.lines or reading.skipped for reading in readings):
        raise SidecarError(f"{logs[-1]} is empty: switch the server's log on, and play a minute")
    return Survey(readings, sample.partial, contents, Census.of(findings, readings, pipeline.kills))


class _Sample:
    """The newest part is preferred, since it shows today's server settings."""

    def __init__(self, logs: Sequence[Path], size: int) -> None:
        self._size = size
        first, taken = len(logs), 0
        while first and taken < size:
            first -= 1
            taken += _likely_size(logs[first])
        self.logs, self.partial = logs[first:], first > 0

    def read(self, path: Path) -> Iterator[Batch]:
        """The end of a large plain file; the start of an archive or a pipe, which have no quick way there."""
        size = self._size
        if (tail := _tail(path, size)) is not None:
            self.partial = True
            lines, skipped = LineSplitter().feed(tail.partition(b"\n" if b"\n" in tail else b"\r")[2])
            yield Batch(lines, skipped=skipped)
            return
        for batch in read_finished(path):
            if size <= 0:
                self.partial = True
                return
            yield batch
            size -= sum(map(len, batch.lines)) + len(batch.lines) or CHUNK_BYTES


def _likely_size(path: Path) -> int:
    size = path.stat().st_size if path.is_file() else 0
    return size * _USUAL_COMPRESSION if path.suffix in _ARCHIVES else size


def _tail(path: Path, size: int) -> bytes | None:
    try:
        if not path.is_file() or (start := path.stat().st_size - size) <= 0:
            return None
        with closing(LogFile(path)) as file:
            return None if file.is_compressed or file.unknown_archive else file.read_at(start, size)
    except OSError as error:
        raise cannot_read(path, error) from None
