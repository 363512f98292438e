"""Follows a folder or glob in which a server starts a new file for each map."""

import os
import time
from collections import deque
from pathlib import Path

import msgspec
import structlog

from sidecar.errors import SidecarError
from sidecar.sources.batch import CHUNK_BYTES, Batch
from sidecar.sources.cursor import Place, Trail, digest
from sidecar.sources.descriptors import open_log
from sidecar.sources.generation import trail_to
from sidecar.sources.listing import Entry, fixed_folder, is_folder_or_glob, is_text, list_logs
from sidecar.sources.logfile import LogFile, cannot_read, refuse_utf16
from sidecar.sources.splitter import LineSplitter

__all__ = ["FolderFollower", "is_folder_or_glob"]

log = structlog.get_logger()

_VERSION = b"F\x01"
_PAST_KEPT = 256
_RELIST_S = 5.0
_CLOCK_TICK_NS = 50_000_000


class _Cursor(msgspec.Struct, array_like=True):
    path: bytes = b""
    place: Place = Place()
    since_ns: int = 0
    """Files last changed before this are past."""
    past: tuple[bytes, ...] = ()
    """Marks of the latest files that were read, in case they are touched again."""


def _decode(cursor: bytes | None) -> _Cursor:
    if not cursor:
        return _Cursor()
    try:
        if cursor.startswith(_VERSION):
            return msgspec.msgpack.decode(cursor[len(_VERSION) :], type=_Cursor)
    except msgspec.DecodeError:
        pass
    raise SidecarError("the saved place is not one in a folder of logs; use a new --state folder")


def _mark(path: Path, head: bytes) -> bytes:
    """The name alone will not do: it comes round again after a year."""
    return digest(os.fsencode(path.name) + b"\0" + head[:256].partition(b"\n")[0])


class FolderFollower:
    """Reads files in the order of their last change, and leaves one only when a newer has content."""

    def __init__(self, pattern: Path, cursor: bytes | None = None) -> None:
        self._pattern = pattern.absolute()
        saved = _decode(cursor)
        self._since_ns, self._past = saved.since_ns, deque(saved.past, _PAST_KEPT)
        self._file: LogFile | None = None
        self._trail, self._splitter, self._place = Trail(), LineSplitter(), Place()
        self._queue: deque[Entry] = deque()
        self._empty: list[Path] = []
        self._listed: tuple[int, float] | None = None
        self._bytes_behind = 0
        try:
            self._old = {entry.path: entry.size for entry in list_logs(self._pattern)}
            if saved.path:
                self._resume(Path(os.fsdecode(saved.path)), saved.place)
            self._list()
        except OSError as error:
            raise cannot_read(pattern, error) from None

    def read(self) -> Batch | None:
        try:
            while True:
                if self._file and (batch := self._read_on(self._file)):
                    return batch
                if not self._queue and self._may_have_changed():
                    self._list()
                    if self._queue:
                        continue  # for the server's last words before it changed files
                if not self._queue:
                    return None
                if self._file and self._splitter.is_mid_line:
                    old = self._trail.offset <= self._old.get(self._file.path, 0)
                    self._place = self._trail.place()
                    return self._batch(self._file, *self._splitter.finish(), old=old)
                self._begin(self._queue.popleft())
        except OSError as error:
            raise cannot_read(Path(error.filename or self._pattern), error) from None

    def unread_bytes(self) -> int:
        left = self._file.left_after(self._trail.offset) if self._file else 0
        return left + sum(entry.size for entry in self._queue)

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _resume(self, path: Path, place: Place) -> None:
        """The file may have been renamed, or compressed, since."""
        renamed = (e.path for e in list_logs(self._pattern, packed=True) if e.modified_ns >= self._since_ns)
        for candidate in (path, *(renamed if place.offset else ())):
            if not candidate.is_file():
                continue
            file = LogFile(candidate)
            if trail := trail_to(place, file):
                self._file, self._trail, self._place = file, trail, place
                self._splitter = LineSplitter(trail.head)
                if file.is_compressed:
                    self._old[candidate] = 2**62
                return
            file.close()
        log.warning("the log that was being read is gone; any unread lines are lost", file=str(path))

    def _read_on(self, file: LogFile) -> Batch | None:
        trail = self._trail
        old_left = self._old.get(file.path, 0) - trail.offset
        chunk = file.read_at(trail.offset, min(old_left, CHUNK_BYTES) if old_left > 0 else CHUNK_BYTES)
        if (
            not file.is_compressed
            and file.read_at(trail.offset - len(trail.tail), len(trail.tail)) != trail.tail
        ):
            log.warning("the log was emptied; any unread lines are lost", file=str(file.path))
            self._old.pop(file.path, None)
            self._trail, self._splitter, self._place = Trail(), LineSplitter(), Place()
            return self._read_on(file)
        if not chunk:
            return None
        if not trail.offset:
            refuse_utf16(file.path, chunk)
        lines, skipped = self._splitter.feed(chunk)
        self._place = trail.advance(chunk, self._splitter.settled) or self._place
        return self._batch(file, lines, skipped, old=old_left > 0)

    def _batch(self, file: LogFile, lines: list[bytes], skipped: int, *, old: bool) -> Batch:
        cursor = _Cursor(os.fsencode(file.path), self._place, self._since_ns, tuple(self._past))
        done = self._bytes_behind + file.on_disk(self._trail.offset)
        size = file.stat().st_size
        size = min(size, self._old[file.path]) if old and file.path in self._old else size
        total = max(done, self._bytes_behind + size + sum(entry.size for entry in self._queue))
        return Batch(lines, _VERSION + msgspec.msgpack.encode(cursor), old, done, total, skipped)

    def _begin(self, entry: Entry) -> None:
        try:
            file = LogFile(entry.path)
        except FileNotFoundError:
            return
        if self._file:
            self._past.append(_mark(self._file.path, self._trail.head))
            self._bytes_behind += self._file.stat().st_size
            if self._file.path != entry.path:
                self._old.pop(self._file.path, None)
        self.close()
        # A wrong date on one file must not hide all those that follow.
        self._file, self._since_ns = file, min(entry.modified_ns, time.time_ns())
        self._trail, self._splitter, self._place = Trail(), LineSplitter(), Place()

    def _folder_stamp(self) -> int:
        folder = fixed_folder(self._pattern)
        return folder.stat().st_mtime_ns if folder.exists() else 0

    def _may_have_changed(self) -> bool:
        if self._listed is None or self._listed[0] != self._folder_stamp():
            return True
        return time.monotonic() > self._listed[1] or any(p.exists() and p.stat().st_size for p in self._empty)

    def _list(self) -> None:
        stamp = self._folder_stamp()
        # A second change within one tick of the file system's clock leaves the stamp as it is.
        is_settled = abs(time.time_ns() - stamp) > _CLOCK_TICK_NS
        self._listed = (stamp, time.monotonic() + _RELIST_S) if is_settled else None
        held = self._file.stat().st_ino if self._file else None
        recent = [e for e in list_logs(self._pattern) if e.modified_ns >= self._since_ns and e.inode != held]
        self._empty = [entry.path for entry in recent if not entry.size]
        self._queue = deque(entry for entry in recent if entry.size and self._is_unread(entry.path))

    def _is_unread(self, path: Path) -> bool:
        try:
            with open_log(path) as file:
                head = file.read(256)
        except FileNotFoundError:
            return False
        if self._file and self._file.is_compressed and self._file.path.stem == path.name:
            return False
        return is_text(head) and _mark(path, head) not in self._past
