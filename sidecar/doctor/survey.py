"""Counts what a log holds, from a sample small enough to read in seconds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from sidecar.dialects import Reader
from sidecar.errors import SidecarError
from sidecar.events import Event, Fight, Input, Join, MatchInfo, MatchStart, MatchVoid
from sidecar.replay.reading import KNOWN_DIALECTS
from sidecar.sources import read_finished
from sidecar.sources.batch import CHUNK_BYTES, Batch
from sidecar.sources.logfile import LogFile, cannot_read
from sidecar.sources.splitter import LineSplitter

SAMPLE_BYTES = 16 * 2**20
SAMPLE_FILES = 20


@dataclass
class Survey:
    dialect: str = ""
    game: str = "unknown"
    partial: bool = False
    lines: int = 0
    unknown: int = 0
    too_long: int = 0
    shapes: Counter[str] = field(default_factory=Counter)
    kinds: Counter[type[Event]] = field(default_factory=Counter)
    stamped: bool = False
    has_positions: bool = False
    has_locations: bool = False
    matches: int = 0
    bots: set[str] = field(default_factory=set)
    accounts: set[str] = field(default_factory=set)
    _names: set[str] = field(default_factory=set)
    _names_with_account: set[str] = field(default_factory=set)
    _match_counted: bool = False

    @property
    def people(self) -> int:
        """An account can be confirmed after the name, and a bot be known as one only later."""
        return len(self.accounts) + len(self._names - self._names_with_account - self.bots)

    def note(self, event: Event) -> None:
        self.kinds[type(event)] += 1
        self.stamped = self.stamped or event.t is not None
        if isinstance(event, Fight | Input):
            self.matches += not self._match_counted
            self._match_counted = True
            if isinstance(event, Fight):
                self.has_positions = self.has_positions or event.victim_position is not None
                self.has_locations = self.has_locations or bool(event.location)
        elif isinstance(event, Join):
            self._note_join(event)
        elif isinstance(event, MatchVoid):
            self.matches -= self._match_counted
            self._match_counted = False
        elif isinstance(event, MatchStart | MatchInfo):
            self._match_counted = self._match_counted and isinstance(event, MatchInfo)
            if event.game and event.game != "unknown":
                self.game = event.game

    def _note_join(self, join: Join) -> None:
        if join.bot:
            self.bots.add(join.name)
        elif join.account:
            self.accounts.add(join.account)
            self._names_with_account.add(join.name)
        elif join.name:
            self._names.add(join.name)


def survey_log(logs: Sequence[Path], sample_bytes: int = SAMPLE_BYTES) -> Survey:
    """`logs` are oldest first. The newest part is preferred, since it shows today's server settings."""
    chosen = logs[-SAMPLE_FILES:]
    survey = Survey(partial=len(chosen) < len(logs))
    for path in chosen:
        reader = Reader()
        for batch in _sample(path, sample_bytes // len(chosen), survey):
            survey.too_long += batch.skipped
            for event in reader.feed(batch.lines):
                survey.note(event)
        survey.dialect = reader.dialect or survey.dialect
        survey.lines += reader.lines
        survey.unknown += reader.unknown
        survey.shapes.update(reader.unknown_shapes)
    if not survey.lines and not survey.too_long:
        raise SidecarError(f"{logs[-1]} is empty: switch the server's log on, and play a minute")
    if not survey.dialect:
        raise SidecarError(f"{logs[-1]} is in no known dialect; those known are {KNOWN_DIALECTS}")
    return survey


def _sample(path: Path, size: int, survey: Survey) -> Iterator[Batch]:
    """The end of a large plain file; the start of an archive or a pipe, which have no quick way there."""
    if (tail := _tail(path, size)) is not None:
        survey.partial = True
        lines, skipped = LineSplitter().feed(tail.partition(b"\n")[2])
        yield Batch(lines, skipped=skipped)
        return
    for batch in read_finished(path):
        if size <= 0:
            survey.partial = True
            return
        yield batch
        size -= sum(map(len, batch.lines)) + len(batch.lines) or CHUNK_BYTES


def _tail(path: Path, size: int) -> bytes | None:
    try:
        if not path.is_file() or (start := path.stat().st_size - size) <= 0:
            return None
        with closing(LogFile(path)) as file:
            return None if file.is_compressed or file.unknown_archive else file.read_at(start, size)
    except OSError as error:
        raise cannot_read(path, error) from None
