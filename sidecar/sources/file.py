"""Follows a log that a server is writing, through rotations and restarts.

A file is known by its content and never by its name, so the follower finds its checkpoint again after a
rename, a copy and truncation, compression, or an upload that replaces the file. It reads each file to its
end, and leaves it only when a newer one has something in it. Lines are lost only if the log is emptied
and no full copy is left beside it, and a warning says so.
"""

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
    prefix_hashes,
)
from sidecar.sources.lines import LineSplitter
from sidecar.sources.logfile import LogFile, cannot_read, changed_ns, refuse_utf16
from sidecar.sources.rotated import RotatedFile, RotationUnderWayError, fingerprint_at
from sidecar.sources.rotation import DirectoryScan, foreign_logs, stat_live

log = structlog.get_logger()

_PAST_KEPT = 3
_ATTEMPTS_TO_OPEN = 20
_GROWN = "it was written to after a newer one had begun"
_BACKDATED = "its time is earlier than that of the last line read"
STALLED_S = 30.0
LONGEST_S = 600.0
_TRUSTED_S = 1.0  # a file system with coarse or cached times can hide a change
_CLOCK_TICK_NS = 20_000_000


class ChangeDetector:
    """Tells by one `stat` call that a file is as it was, which spares an idle log the full look."""

    def __init__(self, path: Path) -> None:
        self._path = os.fspath(path)
        self._marks: tuple[int, ...] = ()
        self._until = 0.0

    def remember(self, stat: os.stat_result) -> None:
        """`stat` was taken before a read that left nothing unread."""
        if time.time_ns() - changed_ns(stat) > _CLOCK_TICK_NS:  # or the next change might get the same time
            self._marks, self._until = _marks(stat), time.monotonic() + _TRUSTED_S

    def is_unchanged(self) -> bool:
        try:
            if time.monotonic() < self._until and _marks(os.stat(self._path)) == self._marks:  # noqa: PTH116
                return True
        except OSError:  # a full look names the cause
            pass
        self._until = 0.0
        return False


def _marks(stat: os.stat_result) -> tuple[int, ...]:
    return stat.st_dev, stat.st_ino, stat.st_size, changed_ns(stat)


class UploadWait:
    """Waits for a log that is being uploaded again from its start, as FTP does, to reach the checkpoint."""

    def __init__(self) -> None:
        self._checkpoint, self._size = Checkpoint(), 0
        self._began = self._grew = 0.0

    def may_reach(self, checkpoint: Checkpoint, head: bytes, size: int, *, head_read: bytes) -> bool:
        """Whether to wait for the file that starts with `head`. `head_read` is empty after a restart."""
        agrees = checkpoint.head.startswith(prefix_hashes(head)) and head_read.startswith(
            head[: len(head_read)]
        )
        if size >= checkpoint.offset or not agrees:
            return False
        now = time.monotonic()
        if checkpoint != self._checkpoint:
            self._checkpoint, self._began, self._grew = checkpoint, now, now
        if size != self._size:
            self._size, self._grew = size, now
        return now - self._grew < STALLED_S and now - self._began < LONGEST_S


class Backlog:
    """The files that were there at the start. It knows them by content, since a rotation may come first."""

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


class FileFollower:
    """Reads one file to its end, and leaves it only when a newer one has something in it."""

    def __init__(self, path: Path, cursor: bytes | None = None) -> None:
        self._path = path.absolute()
        saved = decode_cursor(cursor) if cursor else (Checkpoint(), RotationState())
        self._checkpoint, self._rotation = saved
        """`_checkpoint` is where to go on when no file is open."""
        self._cursor = cursor or b""
        self._file: LogFile | None = None
        self._was_live = False
        self._fingerprint = Fingerprinter()
        self._splitter = LineSplitter()
        self._last_scan: DirectoryScan | None = None
        self._backlog = Backlog()
        self._upload = UploadWait()
        self._changes = ChangeDetector(self._path)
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
        if self._changes.is_unchanged():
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
            return self._file.left_after(self._fingerprint.offset) + self._bytes_ahead
        live = stat_live(self._path)
        return live.st_size if live else 0

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file, self._checkpoint = None, self._fingerprint.checkpoint()

    def _open(self, cursor: bytes | None) -> None:
        if stat := stat_live(self._path):
            LogFile(self._path).close()  # an empty file that cannot be read is reported now, too
        if not cursor:
            # Version 0.1.0 saved an empty cursor for an empty log, and its backlog is over.
            self._note_backlog(inode_of(stat) if stat else 0, with_history=cursor is None)
            return
        scan, found = self._search(self._checkpoint)
        self._backlog = Backlog([*([found] if found else []), *scan.originals(scan.after(found))])
        self._report_unread(scan.grown(), _GROWN)
        if found:
            if not self._rotation.history_end:
                self._report_unread(scan.backdated([found, *scan.after(found)]), _BACKDATED)
            self._backlog.enter(found)
            self._hold(scan, found, self._checkpoint)
            self._splitter = LineSplitter(self._fingerprint.head)

    def _note_backlog(self, inode: int, *, with_history: bool) -> None:
        """Notes, at the first start, where the backlog ends."""
        self._rotation = RotationState()
        scan = self._scan()
        if others := foreign_logs(self._path.name, scan.live, scan.unread):
            self._rotation = RotationState(foreign_logs=tuple(os.fsencode(file.path.name) for file in others))
            scan = self._scan()
        for file, reason in others.items():
            log.warning("a file is taken for another server's log", file=str(file.path), reason=reason)
        files = list(scan.originals(scan.unread))
        end = next((file.end() for file in reversed(files) if file is not scan.live), None)
        rotation = replace(self._rotation, inode=inode, first_size=scan.live and scan.live.stat.st_size)
        if with_history:
            self._rotation, self._backlog = replace(rotation, history_end=end), Backlog(files)
        else:
            self._rotation = replace(rotation, past=(end,) if end else ())
            self._backlog = Backlog([scan.live] if scan.live else [])
        self._cursor = encode_cursor(self._checkpoint, self._rotation)

    def _search(self, checkpoint: Checkpoint) -> tuple[DirectoryScan, RotatedFile | None]:
        scan = self._scan()
        found = scan.find(checkpoint) if checkpoint.offset else None
        if not found and scan.live and (folder := scan.subfolder_with(checkpoint)):
            self._rotation = replace(self._rotation, folder=os.fsencode(folder))
            scan = self._scan()
            found = scan.find(checkpoint)
        return scan, found

    def _step(self) -> Batch | bool:
        """A batch, or else whether another step may bring one."""
        if self._file is None:
            return self._find_checkpoint()
        stat = self._file.stat()
        chunk = self._next_chunk(self._file)
        if chunk is None or not (chunk or self._fingerprint.offset):  # truncated
            self.close()
            return True
        if not chunk and (live := stat_live(self._path)) and os.path.samestat(live, stat):
            self._changes.remember(stat)
            return False
        if self._fingerprint.is_ambiguous and self._turn_to_copy(self._file):
            return True
        if not chunk:
            return self._move_on(self._file)
        outcome = self._consume(self._file, chunk, stat)
        if self._fingerprint.offset == stat.st_size and not self._file.is_compressed:
            self._changes.remember(stat)
        return outcome

    def _next_chunk(self, file: LogFile) -> bytes | None:
        return file.read_after(self._fingerprint, self._backlog.end, self._rotation.first_size or 0)

    def _consume(self, file: LogFile, chunk: bytes, stat: os.stat_result) -> Batch | bool:
        if not self._fingerprint.offset:
            refuse_utf16(file.path, chunk)
        old = self._fingerprint.offset < self._backlog.end
        if not old:
            self._backlog.finish()
        if self._was_live:
            self._rotation = replace(self._rotation, modified_ns=stat.st_mtime_ns)
        lines, skipped = self._splitter.feed(chunk)
        if checkpoint := self._fingerprint.advance(chunk, self._splitter.settled):
            self._cursor = encode_cursor(checkpoint, self._rotation)
        elif len(chunk) < CHUNK_BYTES:
            return True
        return self._batch(file, lines, skipped, old=old)

    def _batch(self, file: LogFile, lines: list[bytes], skipped: int, *, old: bool) -> Batch:
        size = file.stat().st_size
        if old and not file.is_compressed:
            size = int(min(size, self._backlog.end))
        done = self._bytes_behind + file.on_disk(self._fingerprint.offset)
        total = max(done, self._bytes_behind + size + self._bytes_ahead)
        first_size = self._rotation.first_size
        recent = (
            first_size is not None
            and self._fingerprint.offset > first_size
            and not self._rotation.history_end
        )
        return Batch(lines, self._cursor, old, done, total, skipped, recent)

    def _find_checkpoint(self) -> bool:
        checkpoint = self._checkpoint
        scan, found = self._search(checkpoint)
        if found:
            self._hold(scan, found, checkpoint)
            return True
        own_copies = [
            file for file in scan.unread if file is not scan.live and file.stops_short_of(checkpoint)
        ]
        following = next(scan.originals(scan.after(own_copies[0] if own_copies else None)), None)
        if following is None or (
            following is scan.live and not own_copies and self._is_being_uploaded(following, checkpoint)
        ):
            return False
        self._begin(scan, following, leaving=own_copies[0].end() if own_copies else None)
        self._splitter = LineSplitter()
        if checkpoint.offset:
            log.warning(
                "the log was emptied or replaced, and no full copy is beside it; any unread lines are lost",
                file=str(self._path),
            )
        return True

    def _is_being_uploaded(self, live: RotatedFile, checkpoint: Checkpoint) -> bool:
        return self._upload.may_reach(
            checkpoint, live.head, live.stat.st_size, head_read=self._fingerprint.head
        )

    def _turn_to_copy(self, held: LogFile) -> bool:
        """A file that was copied, truncated and written again can look untouched."""
        if not self._fingerprint.offset or not self._was_live:
            return False
        scan, checkpoint = self._scan(), self._fingerprint.checkpoint()
        current = scan.identify(held)
        older = scan.unread[: scan.unread.index(current)] if current else []
        copy = next((file for file in scan.originals(older) if file.has(checkpoint)), None)
        if copy:
            self._hold(scan, copy, checkpoint)
        return copy is not None

    def _move_on(self, held: LogFile) -> Batch | bool:
        scan, checkpoint = self._scan(), self._fingerprint.checkpoint()
        current = scan.identify(held)
        following = scan.successor(held, current)
        if following is None:
            return False
        if self._next_chunk(held) != b"":  # the lines that the server wrote just before it changed files
            return True
        replaced = current is None and held.stat().st_nlink == 0
        if (replaced or checkpoint.offset >= DISTINCT_BYTES) and following.has(checkpoint):
            # It is the same log in a new file, as rsync or an editor leaves it.
            self._hold(scan, following, checkpoint)
            return True
        if replaced and following is scan.live and self._is_being_uploaded(following, checkpoint):
            return False
        # copytruncate may cut a line in two; its other half then starts the next generation.
        was_copied = not self._was_live and scan.was_truncated_after(current)
        if self._splitter.is_mid_line and not was_copied:
            self._cursor = encode_cursor(checkpoint, self._rotation)
            return self._batch(held, *self._splitter.finish(), old=checkpoint.offset <= self._backlog.end)
        self._report_unread(scan.grown(), _GROWN)
        size, damage = held.stat().st_size, held.damage
        self._begin(scan, following, leaving=current.end() if current else None)
        self._bytes_behind += size
        if damage:
            log.warning("a rotated log is damaged; its end is lost", file=str(held.path), reason=damage)
        return True

    def _begin(self, scan: DirectoryScan, generation: RotatedFile, leaving: Checkpoint | None) -> None:
        has_read = self._fingerprint.offset or self._checkpoint.offset
        self._hold(scan, generation, Fingerprinter().checkpoint())
        rotation = self._rotation
        if rotation.history_end is None:
            self._rotation = replace(rotation, first_size=0) if has_read else rotation
        elif leaving == rotation.history_end or generation is scan.live:
            self._rotation = replace(rotation, history_end=None, first_size=rotation.first_size or 0)
        self._backlog.enter(generation)
        if leaving:
            self._rotation = replace(self._rotation, past=(*self._rotation.past, leaving)[-_PAST_KEPT:])

    def _hold(self, scan: DirectoryScan, generation: RotatedFile, checkpoint: Checkpoint) -> None:
        """Changes nothing if it raises."""
        file = generation.open()
        try:
            scan.confirm()
            if (fingerprint := fingerprint_at(checkpoint, file)) is None:
                raise RotationUnderWayError
        except BaseException:
            file.close()
            raise
        self.close()
        self._file, self._fingerprint, self._was_live = file, fingerprint, generation is scan.live
        self._bytes_ahead = sum(later.stat.st_size for later in scan.after(generation))
        if self._was_live:
            folder = os.fsencode(Path(os.path.realpath(self._path)).parent)
            self._rotation = replace(self._rotation, inode=inode_of(generation.stat), folder=folder)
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

    def _scan(self) -> DirectoryScan:
        self._last_scan = DirectoryScan(self._path, self._rotation, self._last_scan)
        return self._last_scan
