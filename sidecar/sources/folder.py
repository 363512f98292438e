"""Follows a folder or glob in which a server starts a new file for each map.

Names repeat and clocks are set back, so a file's content decides whether it has been read.
"""

import math
import os
import time
from collections import deque
from contextlib import closing
from pathlib import Path

import structlog

from sidecar.sources.base import Batch
from sidecar.sources.checkpoint import DISTINCT_BYTES, HEAD_BYTES, Checkpoint, Fingerprinter, inode_of
from sidecar.sources.file import UploadWait
from sidecar.sources.folder_index import (
    MARKED_BYTES,
    BacklogEnd,
    FileEntry,
    FolderCursor,
    fixed_folder,
    list_logs,
    mark_of,
)
from sidecar.sources.lines import LineSplitter
from sidecar.sources.logfile import LogFile, cannot_read, is_packed_name, refuse_utf16, unpacked_name
from sidecar.sources.rotated import fingerprint_at

log = structlog.get_logger()

RELIST_S = 5.0
QUIET_S = 120.0
"""After this long without a line, the open file gives way to an earlier one that is still being written."""
_CLOCK_TICK_NS = 50_000_000
_DEMOS = (b"HL2DEMO", b"HLDEMO", b"PBDEMS")
"""Half-Life's games record these beside their logs."""


class FolderFollower:
    """Reads each file once, oldest change first, and leaves one only for another with content."""

    def __init__(self, pattern: Path, cursor: bytes | None = None) -> None:
        self.new_stream = False
        """The last batch goes back to a file that was left, so it is no part of the match before it."""
        self._pattern = pattern.absolute()
        self._saved = FolderCursor.decode(cursor) if cursor else FolderCursor()
        self._file: LogFile | None = None
        self._fingerprint, self._splitter, self._upload = Fingerprinter(), LineSplitter(), UploadWait()
        self._queue: deque[tuple[FileEntry, Checkpoint]] = deque()
        self._marks: dict[FileEntry, bytes | None] = {}
        """Of the files last listed; None for one that is no log."""
        self._watched: list[FileEntry] = []
        self._listed: tuple[int, float] | None = None
        self._bytes_behind = 0
        self._went_back = False
        self._last_line = -math.inf
        self._written_since: set[Path] = set()
        try:
            entries = self._entries()
            self._old = {e.path: 2**62 if is_packed_name(e.path) else e.size for e in entries}
            if not cursor and (newest := next((e for e in reversed(entries) if e.size), None)):
                self._saved.first = BacklogEnd(os.fsencode(newest.path), newest.size, newest.modified_ns)
            heads = ((entry, _head(entry.path)) for entry in entries)
            self._saved.migrate((e.path, e.modified_ns, head, mark_of(head, e.size)) for e, head in heads)
            self._list()
        except OSError as error:
            raise cannot_read(Path(error.filename or pattern), error) from None

    @property
    def cursor(self) -> bytes:
        return self._saved.encode()

    def read(self) -> Batch | None:
        try:
            while True:
                if self._file and (batch := self._read_on(self._file)):
                    return batch
                if not self._queue and self._may_have_changed():
                    held = self._file
                    self._list()
                    if self._queue or self._file is not held:
                        continue  # for the lines that the server wrote just before it changed files
                if not self._queue:
                    return None
                if self._file and self._splitter.is_mid_line:
                    old = self._fingerprint.offset <= self._old.get(self._file.path, 0)
                    self._saved.checkpoint = self._fingerprint.checkpoint()
                    return self._batch(self._file, *self._splitter.finish(), old=old)
                self._begin(*self._queue.popleft())
        except OSError as error:
            raise cannot_read(Path(error.filename or self._pattern), error) from None

    def unread_bytes(self) -> int:
        return (self._file.left_after(self._fingerprint.offset) if self._file else 0) + self._bytes_ahead()

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _read_on(self, file: LogFile) -> Batch | None:
        fingerprint, first = self._fingerprint, self._saved.first
        old_end = self._old.get(file.path, 0)
        chunk = file.read_after(fingerprint, old_end, first.size if first else 0)
        if chunk is None:
            self._old.pop(file.path, None)
            self.close()
            self._look_again()
            return None
        if not chunk:
            return None
        if not fingerprint.offset:
            refuse_utf16(file.path, chunk)
        old = fingerprint.offset < old_end
        if not old:
            self._last_line, self._written_since = time.monotonic(), set()
        lines, skipped = self._splitter.feed(chunk)
        self._saved.checkpoint = fingerprint.advance(chunk, self._splitter.settled) or self._saved.checkpoint
        return self._batch(file, lines, skipped, old=old)

    def _batch(self, file: LogFile, lines: list[bytes], skipped: int, *, old: bool) -> Batch:
        stat, first = file.stat(), self._saved.first
        if first and self._saved.path == first.path:
            recent = not file.is_compressed and self._fingerprint.offset > first.size
        else:
            recent = first is not None and stat.st_mtime_ns > first.modified_ns and not file.is_compressed
        if recent:
            self._saved.first = None
        self.new_stream, self._went_back = self._went_back, False
        done = self._bytes_behind + file.on_disk(self._fingerprint.offset)
        size = min(stat.st_size, self._old.get(file.path, stat.st_size)) if old else stat.st_size
        total = max(done, self._bytes_behind + size + self._bytes_ahead())
        return Batch(lines, self.cursor, old, done, total, skipped, recent)

    def _bytes_ahead(self) -> int:
        return sum(max(0, entry.size - start.offset) for entry, start in self._queue)

    def _begin(self, entry: FileEntry, start: Checkpoint) -> None:
        opened = _open_at(entry.path, start)
        if opened and opened[0].stat().st_ino != entry.inode and _mark(entry) != self._marks[entry]:
            opened[0].close()
            opened = None
        if not opened:  # it has moved since it was listed
            self._look_again()
            return
        saved = self._saved
        if self._file:
            saved.checkpoint = self._fingerprint.checkpoint()
            saved.leave(mark_of(self._fingerprint.head, self._fingerprint.offset))
            self._bytes_behind += self._file.stat().st_size
            if self._file.path != entry.path:
                self._old.pop(self._file.path, None)
            if damage := self._file.damage:
                log.warning("a log is damaged; its end is lost", file=str(self._file.path), reason=damage)
        elif saved.path:
            log.warning(
                "the log that was being read is emptied or gone; any unread lines are lost",
                file=os.fsdecode(saved.path),
            )
        if start.offset:
            self._went_back = True
            log.warning(
                "a file grew after a later one had begun, and the rest of it is a match of its own;"
                " if two servers write to this folder, give each its own",
                file=str(entry.path),
            )
        self._hold(*opened, start)

    def _hold(self, file: LogFile, fingerprint: Fingerprinter, checkpoint: Checkpoint) -> None:
        self.close()
        self._file, self._fingerprint, self._splitter = file, fingerprint, LineSplitter(fingerprint.head)
        saved = self._saved
        saved.path, saved.checkpoint, saved.inode = os.fsencode(file.path), checkpoint, inode_of(file.stat())
        saved.ends.pop(os.fsencode(file.path.with_name(unpacked_name(file.path.name))), None)

    def _look_again(self) -> None:
        self._queue.clear()
        self._listed = None

    def _folder_stamp(self) -> int:
        folder = fixed_folder(self._pattern)
        return folder.stat().st_mtime_ns if folder.exists() else 0

    def _may_have_changed(self) -> bool:
        if self._listed is None or self._listed[0] != self._folder_stamp():
            return True
        return time.monotonic() > self._listed[1] or any(
            entry.path.exists() and entry.path.stat().st_size != entry.size for entry in self._watched
        )

    def _entries(self) -> list[FileEntry]:
        """Without an archive that is still being made. The last is plain: packing may renew a file's time."""
        entries = list_logs(self._pattern)
        plain = {entry.path: entry for entry in entries if not is_packed_name(entry.path)}
        live = next((entry for entry in reversed(plain.values()) if entry.size), None)
        entries = [e for e in entries if e.path in plain or e.path.with_suffix("") not in plain]
        return sorted(entries, key=lambda entry: entry is live)

    def _list(self) -> None:
        stamp, self._listed = self._folder_stamp(), None
        # A second change within one tick of the file system's clock leaves the stamp as it is.
        is_settled = abs(time.time_ns() - stamp) > _CLOCK_TICK_NS
        entries, before = self._entries(), self._marks
        self._marks = {e: before[e] if e in before else _mark(e) for e in entries}
        self._saved.forget_absent({mark for mark in self._marks.values() if mark})
        uploading = self._find_checkpoint(entries)
        held = self._file.stat().st_ino if self._file else None
        others = [entry for entry in entries if entry.inode != held and entry is not uploading]
        self._watched = [entry for entry in entries if not entry.size or entry is uploading]
        grown = self._grown(others)
        new = self._unread([entry for entry in others if entry not in grown])
        if before:
            self._written_since |= {entry.path for entry in grown if entry not in before}
        is_wanted = self._written_since and time.monotonic() - self._last_line >= QUIET_S
        rests = sorted(grown.items(), key=lambda rest: rest[0].path in self._written_since)
        self._queue = deque([*(rests if new or is_wanted else ()), *((entry, Checkpoint()) for entry in new)])
        self._listed = (stamp, time.monotonic() + RELIST_S) if is_settled else None

    def _find_checkpoint(self, entries: list[FileEntry]) -> FileEntry | None:
        """Opens the file that has the saved place, if none is open or it has been replaced, as rsync does.

        Returns the file that is yet to reach that checkpoint, if there is one.
        """
        saved, checkpoint = self._saved, self._saved.checkpoint
        if not saved.path or (self._file and self._file.stat().st_ino in {e.inode for e in entries}):
            return None
        named = [entry for entry in entries if os.fsencode(entry.path) == saved.path]
        candidates = named
        if not self._file and checkpoint.offset:  # it may have been renamed, copied or compressed
            read = saved.read_marks() if checkpoint.offset < DISTINCT_BYTES else set()
            unread = [entry for entry in entries if self._marks[entry] not in {None} | read]
            renamed = [entry for entry in unread if entry.inode % 2**64 == saved.inode]
            candidates = [*renamed, *named, *reversed(unread)]
        for entry in candidates:
            if opened := _open_at(entry.path, checkpoint):
                self._hold(*opened, checkpoint)
                return None
        for entry in named:
            head = _head(entry.path, HEAD_BYTES)
            if self._upload.may_reach(checkpoint, head, entry.size, head_read=self._fingerprint.head):
                return entry
        return None

    def _grown(self, entries: list[FileEntry]) -> dict[FileEntry, Checkpoint]:
        """The files that were written to after they were left, each with the checkpoint where that was."""
        kept, grown = set(), {}
        names = {Path(os.fsdecode(path)).name for path in self._saved.ends}
        for entry in (each for each in entries if unpacked_name(each.path.name) in names):
            path = os.fsencode(entry.path.with_name(unpacked_name(entry.path.name)))
            if (end := self._saved.ends.get(path)) is None:
                continue
            is_packed = is_packed_name(entry.path)
            if (is_packed or entry.size > end.offset) and (opened := _open_at(entry.path, end)):
                with closing(opened[0]) as file:
                    if file.read_at(end.offset, 1):
                        grown[entry] = end
            if entry in grown or not is_packed:
                kept.add(path)
        self._saved.ends = {path: end for path, end in self._saved.ends.items() if path in kept}
        return grown

    def _unread(self, entries: list[FileEntry]) -> list[FileEntry]:
        """Of files with the same content, only the first; and no copy of the open one."""
        seen: set[bytes | None] = {None, *self._saved.read_marks()}
        held = self._fingerprint.head if self._file else b""
        if self._file and len(held) < MARKED_BYTES:
            held = self._file.read_at(0, MARKED_BYTES)
        if self._file and not DISTINCT_BYTES <= len(held) < MARKED_BYTES:
            seen.add(mark_of(held, self._fingerprint.offset))
        unread = []
        for entry in entries:
            if (mark := self._marks[entry]) in seen:
                continue
            seen.add(mark)
            start = held if is_packed_name(entry.path) else held[: entry.size]
            if len(start) >= DISTINCT_BYTES and mark == (copied := mark_of(start, 0)):
                self._saved.marks += copied
            else:
                unread.append(entry)
        return unread


def _open_at(path: Path, checkpoint: Checkpoint) -> tuple[LogFile, Fingerprinter] | None:
    try:
        file = LogFile(path)
    except FileNotFoundError:
        return None
    if fingerprint := fingerprint_at(checkpoint, file) if checkpoint.offset else Fingerprinter():
        return file, fingerprint
    file.close()
    return None


def _head(path: Path, size: int = MARKED_BYTES) -> bytes:
    """Empty if the file is gone, or is an archive that cannot be read."""
    try:
        with closing(LogFile(path)) as file:
            head = file.read_at(0, size)
            reason = f"it is a {file.unknown_archive} archive" if file.unknown_archive else file.damage
    except FileNotFoundError:
        return b""
    except PermissionError as error:
        if not is_packed_name(path):
            raise
        head, reason = b"", error.strerror
    if reason:
        log.warning("a compressed log cannot be read", file=str(path), reason=reason)
    return b"" if reason else head


def _mark(entry: FileEntry) -> bytes | None:
    head = _head(entry.path) if entry.size else b""
    return mark_of(head, entry.size) if head and not head.startswith(_DEMOS) else None
