"""Follows a log that a server is writing, through rotations and restarts."""

import math
import os
import time
from collections.abc import Iterable
from pathlib import Path

import structlog
from msgspec.structs import replace

from sidecar.sources.base import CHUNK_BYTES, Batch
from sidecar.sources.checkpoint import (
    DISTINCT_BYTES,
    Checkpoint,
    Fingerprinter,
    RotationState,
    decode_cursor,
    encode_cursor,
    inode_of,
    ladder,
)
from sidecar.sources.descriptors import changed_ns
from sidecar.sources.lines import LineSplitter
from sidecar.sources.logfile import LogFile, cannot_read, refuse_utf16
from sidecar.sources.rotated_file import RotatedFile, RotationUnderWayError, trail_to
from sidecar.sources.rotation import DirectoryScan, stat_live, strangers

_TRUSTED_S = 1.0  # a file system with coarse or cached times can hide a change
_CLOCK_TICK_NS = 20_000_000


class ChangeDetector:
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


STALLED_S = 30.0
LONGEST_S = 600.0


class Refill:
    def __init__(self) -> None:
        self._place, self._size = Checkpoint(), 0
        self._began = self._grew = 0.0

    def may_reach(self, place: Checkpoint, head: bytes, size: int, *, head_read: bytes) -> bool:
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


class Backlog:
    """Knows files by their content, since they may be rotated before the reader reaches them."""

    def __init__(self, files: Iterable[RotatedFile] = ()) -> None:
        self._waiting = [(file.head, math.inf if file.is_compressed else file.stat.st_size) for file in files]
        self.end: float = 0
        """The offset in the current file at which new lines begin."""

    def enter(self, file: RotatedFile) -> None:
        self.end = 0
        for at, (head, size) in enumerate(self._waiting):
            if file.head.startswith(head):
                self.end = size
                del self._waiting[: at + 1]
                return

    def finish(self) -> None:
        self._waiting.clear()


log = structlog.get_logger()

_PAST_KEPT = 3
_ATTEMPTS_TO_OPEN = 20
_GROWN = "it was written to after a newer one had begun"
_BACKDATED = "its time is earlier than that of the last line read"


class FileFollower:
    """Reads one file to its end, and leaves it only when a newer one has something in it."""

    def __init__(self, path: Path, cursor: bytes | None = None) -> None:
        self._path = path.absolute()
        self._place, self._lineage = decode_cursor(cursor) if cursor else (Checkpoint(), RotationState())
        """`_place` is where to go on when no file is open."""
        self._cursor = cursor or b""
        self._file: LogFile | None = None
        self._was_live = False
        self._trail = Fingerprinter()
        self._splitter = LineSplitter()
        self._survey: DirectoryScan | None = None
        self._backlog = Backlog()
        self._refill = Refill()
        self._lull = ChangeDetector(self._path)
        self._bytes_behind = self._bytes_ahead = 0
        self._reported: set[Path] = set()
        for _ in range(_ATTEMPTS_TO_OPEN):
            try:
                self._open(cursor)
                break
            except RotationUnderWayError:
                continue
            except OSError as error:
                raise cannot_read(path, error) from None

    @property
    def cursor(self) -> bytes:
        return self._cursor

    def read(self) -> Batch | None:
        if self._lull.lasts():
            return None
        try:
            while isinstance(outcome := self._step(), bool):
                if not outcome:
                    return None
        except RotationUnderWayError:
            return None
        except OSError as error:
            raise cannot_read(self._path, error) from None
        return outcome

    def unread_bytes(self) -> int:
        if self._file:
            return self._file.left_after(self._trail.offset) + self._bytes_ahead
        live = stat_live(self._path)
        return live.st_size if live else 0

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file, self._place = None, self._trail.place()

    def _open(self, cursor: bytes | None) -> None:
        if stat := stat_live(self._path):
            LogFile(self._path).close()  # an empty file that cannot be read is reported now, too
        if not cursor:
            # Version 0.1.0 saved an empty cursor for an empty log, and its backlog is over.
            self._take_stock(inode_of(stat) if stat else 0, with_history=cursor is None)
            return
        survey, found = self._search(self._place)
        self._backlog = Backlog([*([found] if found else []), *survey.originals(survey.after(found))])
        self._report_unread(survey.grown(), _GROWN)
        if found:
            if not self._lineage.history_end:
                self._report_unread(survey.backdated([found, *survey.after(found)]), _BACKDATED)
            self._backlog.enter(found)
            self._hold(survey, found, self._place)
            self._splitter = LineSplitter(self._trail.head)

    def _take_stock(self, inode: int, *, with_history: bool) -> None:
        """Notes, at the first start, where the backlog ends."""
        self._lineage = RotationState()
        survey = self._look()
        if others := strangers(self._path.name, survey.live, survey.unread):
            self._lineage = RotationState(strangers=tuple(os.fsencode(file.path.name) for file in others))
            survey = self._look()
        for file, reason in others.items():
            log.warning("a file is taken for another server's log", file=str(file.path), reason=reason)
        files = list(survey.originals(survey.unread))
        end = next((file.end() for file in reversed(files) if file is not survey.live), None)
        lineage = replace(self._lineage, inode=inode, first_size=survey.live and survey.live.stat.st_size)
        if with_history:
            self._lineage, self._backlog = replace(lineage, history_end=end), Backlog(files)
        else:
            self._lineage = replace(lineage, past=(end,) if end else ())
            self._backlog = Backlog([survey.live] if survey.live else [])
        self._cursor = encode_cursor(self._place, self._lineage)

    def _search(self, place: Checkpoint) -> tuple[DirectoryScan, RotatedFile | None]:
        survey = self._look()
        found = survey.find(place) if place.offset else None
        if not found and survey.live and (folder := survey.subfolder_with(place)):
            self._lineage = replace(self._lineage, folder=os.fsencode(folder))
            survey = self._look()
            found = survey.find(place)
        return survey, found

    def _step(self) -> Batch | bool:
        """A batch, or else whether another step may bring one."""
        if self._file is None:
            return self._find_place()
        stat = self._file.stat()
        chunk = self._next_chunk(self._file)
        if chunk is None or not (chunk or self._trail.offset):  # truncated
            self.close()
            return True
        if not chunk and (live := stat_live(self._path)) and os.path.samestat(live, stat):
            self._lull.begin(stat)
            return False
        if self._trail.is_ambiguous and self._turn_to_copy(self._file):
            return True
        if not chunk:
            return self._move_on(self._file)
        outcome = self._consume(self._file, chunk, stat)
        if self._trail.offset == stat.st_size and not self._file.is_compressed:
            self._lull.begin(stat)
        return outcome

    def _next_chunk(self, file: LogFile) -> bytes | None:
        """None if the file no longer holds what was read from it."""
        trail = self._trail
        ends = (trail.offset + CHUNK_BYTES, self._backlog.end, self._lineage.first_size or 0)
        chunk = file.read_at(trail.offset, int(min(end for end in ends if end > trail.offset)) - trail.offset)
        # Checked after the read, so that a truncation between the two cannot pass unseen.
        intact = file.is_compressed or (
            file.read_at(trail.offset - len(trail.tail), len(trail.tail)) == trail.tail
            and file.read_at(0, len(trail.head)) == trail.head
        )
        return chunk if intact else None

    def _consume(self, file: LogFile, chunk: bytes, stat: os.stat_result) -> Batch | bool:
        if not self._trail.offset:
            refuse_utf16(file.path, chunk)
        old = self._trail.offset < self._backlog.end
        if not old:
            self._backlog.finish()
        if self._was_live:
            self._lineage = replace(self._lineage, modified_ns=stat.st_mtime_ns)
        lines, skipped = self._splitter.feed(chunk)
        if place := self._trail.advance(chunk, self._splitter.settled):
            self._cursor = encode_cursor(place, self._lineage)
        elif len(chunk) < CHUNK_BYTES:
            return True
        return self._batch(file, lines, skipped, old=old)

    def _batch(self, file: LogFile, lines: list[bytes], skipped: int, *, old: bool) -> Batch:
        size = file.stat().st_size
        if old and not file.is_compressed:
            size = int(min(size, self._backlog.end))
        done = self._bytes_behind + file.on_disk(self._trail.offset)
        total = max(done, self._bytes_behind + size + self._bytes_ahead)
        first_size = self._lineage.first_size
        recent = first_size is not None and self._trail.offset > first_size and not self._lineage.history_end
        return Batch(lines, self._cursor, old, done, total, skipped, recent)

    def _find_place(self) -> bool:
        place = self._place
        survey, found = self._search(place)
        if found:
            self._hold(survey, found, place)
            return True
        own_copies = [
            file for file in survey.unread if file is not survey.live and file.stops_short_of(place)
        ]
        following = next(survey.originals(survey.after(own_copies[0] if own_copies else None)), None)
        if following is None or (
            following is survey.live and not own_copies and self._is_refilled(following, place)
        ):
            return False
        self._begin(survey, following, leaving=own_copies[0].end() if own_copies else None)
        self._splitter = LineSplitter()
        if place.offset:
            log.warning(
                "the log was emptied or replaced, and no full copy is beside it; any unread lines are lost",
                file=str(self._path),
            )
        return True

    def _is_refilled(self, live: RotatedFile, place: Checkpoint) -> bool:
        return self._refill.may_reach(place, live.head, live.stat.st_size, head_read=self._trail.head)

    def _turn_to_copy(self, held: LogFile) -> bool:
        """A file that was copied, truncated and written again can look untouched."""
        if not self._trail.offset or not self._was_live:
            return False
        survey, place = self._look(), self._trail.place()
        twin = survey.twin_of(held)
        older = survey.unread[: survey.unread.index(twin)] if twin else []
        copy = next((file for file in survey.originals(older) if file.has(place)), None)
        if copy:
            self._hold(survey, copy, place)
        return copy is not None

    def _move_on(self, held: LogFile) -> Batch | bool:
        survey, place = self._look(), self._trail.place()
        twin = survey.twin_of(held)
        following = survey.successor(held, twin)
        if following is None:
            return False
        if self._next_chunk(held) != b"":  # the server's last words before it changed files
            return True
        replaced = twin is None and held.stat().st_nlink == 0
        if (replaced or place.offset >= DISTINCT_BYTES) and following.has(place):
            self._hold(
                survey, following, place
            )  # the same log in a new file, as rsync or an editor leaves it
            return True
        if replaced and following is survey.live and self._is_refilled(following, place):
            return False
        # copytruncate may cut a line in two; its other half then starts the next generation.
        was_copied = not self._was_live and survey.was_truncated_after(twin)
        if self._splitter.is_mid_line and not was_copied:
            self._cursor = encode_cursor(place, self._lineage)
            return self._batch(held, *self._splitter.finish(), old=place.offset <= self._backlog.end)
        self._report_unread(survey.grown(), _GROWN)
        size, damage = held.stat().st_size, held.damage
        self._begin(survey, following, leaving=twin.end() if twin else None)
        self._bytes_behind += size
        if damage:
            log.warning("a rotated log is damaged; its end is lost", file=str(held.path), reason=damage)
        return True

    def _begin(self, survey: DirectoryScan, generation: RotatedFile, leaving: Checkpoint | None) -> None:
        has_read = self._trail.offset or self._place.offset
        self._hold(survey, generation, Fingerprinter().place())
        lineage = self._lineage
        if lineage.history_end is None:
            self._lineage = replace(lineage, first_size=0) if has_read else lineage
        elif leaving == lineage.history_end or generation is survey.live:
            self._lineage = replace(lineage, history_end=None, first_size=lineage.first_size or 0)
        self._backlog.enter(generation)
        if leaving:
            self._lineage = replace(self._lineage, past=(*self._lineage.past, leaving)[-_PAST_KEPT:])

    def _hold(self, survey: DirectoryScan, generation: RotatedFile, place: Checkpoint) -> None:
        """Changes nothing if it raises."""
        file = generation.open()
        try:
            survey.confirm()
            if (trail := trail_to(place, file)) is None:
                raise RotationUnderWayError
        except BaseException:
            file.close()
            raise
        self.close()
        self._file, self._trail, self._was_live = file, trail, generation is survey.live
        self._bytes_ahead = sum(later.stat.st_size for later in survey.after(generation))
        if self._was_live:
            folder = os.fsencode(Path(os.path.realpath(self._path)).parent)
            self._lineage = replace(self._lineage, inode=inode_of(generation.stat), folder=folder)
            self._bytes_ahead = 0

    def _report_unread(self, paths: list[Path], reason: str) -> None:
        """Read now, their lines would fall into the middle of another match."""
        for path in sorted(set(paths) - self._reported):
            log.warning(
                "a rotated log has unread lines; `sidecar replay --state` learns them",
                file=str(path),
                reason=reason,
            )
        self._reported.update(paths)

    def _look(self) -> DirectoryScan:
        self._survey = DirectoryScan(self._path, self._lineage, self._survey)
        return self._survey
