"""Works out, from the files beside a log, where a reader's checkpoint went and what follows it."""

import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path, PurePath
from stat import S_ISDIR, S_ISREG

import structlog

from sidecar.errors import SidecarError
from sidecar.sources.checkpoint import DISTINCT_BYTES, Checkpoint, RotationState, inode_of
from sidecar.sources.lines import is_utf16
from sidecar.sources.logfile import LogFile, changed_ns, unpacked_name
from sidecar.sources.rotated import RotatedFile, RotationUnderWayError, by_numbers, is_rotated, oldest_first

log = structlog.get_logger()

Examined = dict[tuple[Path, int, int, int], RotatedFile | None]
_SECOND_NS = 10**9
_HOSTNAME = re.compile(rb"\\sv_hostname\\([^\\\n]*)")
_SLACK_NS = 2 * 10**9


def foreign_logs(
    live_name: str, live: RotatedFile | None, files: list[RotatedFile]
) -> dict[RotatedFile, str]:
    """Those of `files` that are taken for other servers' logs, each with the reason."""
    name = PurePath(live_name)
    whole, stem, suffix = re.escape(live_name), re.escape(name.stem), re.escape(name.suffix)
    doubtful = re.compile(rf"{whole}[_-](\d{{1,3}})|{stem}\.(\d{{1,3}}){suffix}")
    matches = {file: doubtful.fullmatch(unpacked_name(file.path.name)) for file in files}
    numbers = {file: int(match[1] or match[2]) for file, match in matches.items() if match}
    is_rotated_otherwise = any(
        re.match(rf"{whole}\.\d", file.path.name) for file in files if not matches[file]
    )

    def reason(file: RotatedFile, number: int) -> str | None:
        ours, theirs = (_HOSTNAME.search(each.head) if each else None for each in (live, file))
        if ours and theirs and ours[1] != theirs[1]:
            return "it has another sv_hostname"
        if live and not file.is_compressed and file.stat.st_mtime_ns > live.stat.st_mtime_ns + _SLACK_NS:
            return "it was written to later than this log"
        if is_rotated_otherwise:
            return "this log is rotated under other names"
        if number > 1 and {number - 1, number + 1}.isdisjoint(numbers.values()):
            return "its number is in no series"
        return None

    return {file: why for file, number in numbers.items() if (why := reason(file, number))}


def stat_live(path: Path) -> os.stat_result | None:
    try:
        stat = path.stat()
    except FileNotFoundError:
        return None
    if S_ISDIR(stat.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not S_ISREG(stat.st_mode):
        raise SidecarError(
            f"cannot follow {path}: it is not a regular file; name the file that the game writes"
        )
    return stat


class DirectoryScan:
    """One look at a log and its siblings. Empty files do not count: nobody has moved on to them yet."""

    def __init__(self, path: Path, rotation: RotationState, earlier: "DirectoryScan | None") -> None:
        self._path = path
        self._rotation = rotation
        self._known: Examined = earlier._examined if earlier else {}
        self._examined: Examined = {}
        self._listing = self._list()
        self._live_stat = stat_live(path)
        self.live = self._examine_live()
        self.unread = self._without_past(oldest_first(list(self._examine(self._rotated(recent=True)))))
        """The generations that are not known to be past, oldest first and ending with the live file."""
        if self.live:
            self.unread.append(self.live)

    def confirm(self) -> None:
        """Raises unless the files are still where they were."""
        now = self._list()
        if any(
            path not in now or path not in self._listing or now[path].st_ino != self._listing[path].st_ino
            for path in self._rotated_among(now.keys() | self._listing.keys())
        ):
            raise RotationUnderWayError

    def originals(self, files: Iterable[RotatedFile]) -> Iterator[RotatedFile]:
        """Leaves out backups, and the copy that copytruncate has made before it truncates."""
        return (file for file in files if not self._is_copy(file))

    def find(self, checkpoint: Checkpoint) -> RotatedFile | None:
        """The file that has `checkpoint`. Near the start several may, so the likeliest come first."""
        return next((file for file in self._candidates(checkpoint) if file.has(checkpoint)), None)

    def subfolder_with(self, checkpoint: Checkpoint) -> Path | None:
        """Where logrotate's `olddir` has put the file that has `checkpoint`."""
        if checkpoint.offset < DISTINCT_BYTES:
            return None
        with suppress(OSError):
            for path in self._rotated_among(Path(os.path.realpath(self._path)).parent.glob("*/*")):
                if path.is_file() and (file := self._try(path, path.stat())) and file.has(checkpoint):
                    return path.parent
        return None

    def identify(self, held: LogFile) -> RotatedFile | None:
        """The open file under its present name, or else the archive that was made of it."""
        stat = held.stat()
        same = next((file for file in self.unread if os.path.samestat(file.stat, stat)), None)
        archives = (file for file in self.unread if file is not self.live and file.is_start_of_file(held))
        return same or next(self.originals(archives), None)

    def after(self, file: RotatedFile | None) -> list[RotatedFile]:
        return self.unread[self.unread.index(file) + 1 :] if file in self.unread else self.unread

    def successor(self, held: LogFile, current: RotatedFile | None) -> RotatedFile | None:
        for file in self.originals(self.after(current)):
            # When the open file was identified, its copies are already left out.
            if current or file is self.live or not file.is_start_of_file(held):
                return file
        return None

    def was_truncated_after(self, copy: RotatedFile | None) -> bool:
        """Whether the inode that was last live went on to hold a later generation, as with copytruncate."""
        later = [self._live_stat, *(file.stat for file in self.after(copy))]
        return any(stat and inode_of(stat) == self._rotation.inode for stat in later)

    def grown(self) -> list[Path]:
        """The rotated files that were written to after the reader had left them."""
        paths = sorted(self._rotated_among(self._listing), key=lambda path: self._listing[path].st_mtime_ns)
        return [
            file.path
            for file in self._examine(paths[-len(self._rotation.past) - 2 :])
            if any(file.once_ended_at(end) and file.end().offset > end.offset for end in self._rotation.past)
        ]

    def backdated(self, ahead: Iterable[RotatedFile]) -> list[Path]:
        """The files that seem too old to read, but were never read and are named next to one `ahead`."""
        paths = sorted(self._rotated_among(self._listing), key=lambda path: by_numbers(path.name))
        read = {file.path for file in ahead}
        beside = {path for pair in pairwise(paths) if not read.isdisjoint(pair) for path in pair} - read
        return [
            file.path
            for file in self._examine(path for path in self._rotated(recent=False) if path in beside)
            if not any(map(file.once_ended_at, self._rotation.past))
        ]

    def _candidates(self, checkpoint: Checkpoint) -> Iterator[RotatedFile]:
        yield from self.originals(file for file in self.unread if file is not self.live)
        rotated = set(self._rotated_among(self._listing))
        others = [
            path for path, stat in self._listing.items() if path not in rotated and self._is_recent(stat)
        ]
        renamed = [path for path in others if inode_of(self._listing[path]) == self._rotation.inode]
        yield from self._examine(renamed)
        if self.live:
            yield self.live
        if checkpoint.offset >= DISTINCT_BYTES:
            yield from self._examine([*others, *self._rotated(recent=True), *self._rotated(recent=False)])
        else:
            yield from self._examine(path for path in others if self._path.name in path.name)

    def _is_copy(self, file: RotatedFile) -> bool:
        """Of files with equal content, the oldest is the original."""
        if self._is_known_original(file):
            return False
        at = self.unread.index(file)
        return any(file.is_start_of(older) for older in self.unread[:at]) or any(
            file.is_start_of(newer) and (self._is_known_original(newer) or not newer.is_start_of(file))
            for newer in self.unread[at + 1 :]
        )

    def _is_known_original(self, file: RotatedFile) -> bool:
        """A short file that was being read is no copy of a newer one that merely starts the same way."""
        return file is self.live or (
            inode_of(file.stat) == self._rotation.inode and len(file.head) < DISTINCT_BYTES
        )

    def _without_past(self, files: list[RotatedFile]) -> list[RotatedFile]:
        for end in reversed(self._rotation.past):
            for at, file in enumerate(files):
                if file.once_ended_at(end):
                    return files[at + 1 :]
        return files

    def _is_recent(self, stat: os.stat_result) -> bool:
        since = self._rotation.modified_ns
        if stat.st_mtime_ns % _SECOND_NS == 0:  # some compressors keep whole seconds only
            since -= since % _SECOND_NS
        return stat.st_mtime_ns >= since

    def _rotated(self, *, recent: bool) -> Iterator[Path]:
        for path in self._rotated_among(self._listing):
            plain = path.with_name(unpacked_name(path.name))
            being_compressed = plain != path and plain in self._listing
            if not being_compressed and self._is_recent(self._listing[path]) == recent:
                yield path

    def _rotated_among(self, paths: Iterable[Path]) -> list[Path]:
        names = {self._path.name, Path(os.path.realpath(self._path)).name}
        return [path for path in paths if any(is_rotated(path.name, name) for name in names)]

    def _list(self) -> dict[Path, os.stat_result]:
        target = Path(os.path.realpath(self._path))
        folders = {Path(os.path.realpath(self._path.parent)), target.parent}
        if self._rotation.folder:
            folders.add(Path(os.fsdecode(self._rotation.folder)))
        listing = {}
        for folder in sorted(folders):
            with suppress(FileNotFoundError, PermissionError), os.scandir(folder) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError, PermissionError):
                        stat = os.lstat(entry)  # on Windows, the entry's own has no inode and a stale size
                        if S_ISREG(stat.st_mode) and stat.st_size:
                            listing[Path(entry.path)] = stat
        foreign_logs = set(map(os.fsdecode, self._rotation.foreign_logs))
        return {
            path: stat for path, stat in listing.items() if path != target and path.name not in foreign_logs
        }

    def _examine_live(self) -> RotatedFile | None:
        if not self._live_stat or not self._live_stat.st_size:
            return None
        live = RotatedFile(self._path, self._live_stat)
        if live.is_compressed or live.unknown_archive:
            raise SidecarError(
                f"cannot follow {self._path}: it is compressed; use `sidecar replay` for old logs"
            )
        if not live.head:
            raise RotationUnderWayError
        return live

    def _examine(self, paths: Iterable[Path]) -> Iterator[RotatedFile]:
        for path in paths:
            stat = self._listing[path]
            key = (path, stat.st_ino, stat.st_size, changed_ns(stat))
            if key not in self._examined:
                self._examined[key] = self._known[key] if key in self._known else self._try(path, stat)
            if file := self._examined[key]:
                yield file

    def _try(self, path: Path, stat: os.stat_result) -> RotatedFile | None:
        try:
            file = RotatedFile(path, stat)
        except OSError as error:
            reason = error.strerror
        else:
            reason = f"it is a {file.unknown_archive} archive" if file.unknown_archive else None
            reason = "it is UTF-16" if is_utf16(file.head) else reason
            if file.head and not reason:
                return file
        if reason and self._rotated_among([path]):
            log.warning("a rotated log cannot be read", file=str(path), reason=reason)
        return None
