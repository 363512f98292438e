"""Which files of a folder or glob are logs, and which of them have been read."""

import glob
import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from sidecar.errors import SidecarError
from sidecar.sources.checkpoint import Checkpoint, digest
from sidecar.sources.logfile import unpacked_name

MARKED_BYTES = 16 * 1024
_MARK_BYTES = 6
_ENDS_KEPT = 32
_ABSENT_KEPT = 1000
_VERSION = b"F\x01"
_WILDCARD = re.compile(r"[*?\[]")
_LOG_NAME = re.compile(r"\.(log|jsonl|ndjson)([._-]\d[\dT._:-]*)?$", re.IGNORECASE)


class FileEntry(NamedTuple):
    modified_ns: int
    path: Path
    size: int
    inode: int


def is_folder_or_glob(path: Path) -> bool:
    """A file that exists is never a glob, whatever its name."""
    return path.is_dir() or (_WILDCARD.search(str(path)) is not None and not path.exists())


def fixed_folder(pattern: Path) -> Path:
    return next((folder for folder in (pattern, *pattern.parents) if folder.is_dir()), pattern.parent)


def list_logs(pattern: Path) -> list[FileEntry]:
    """Oldest first. Names only settle ties, since L1231000.log comes before L0101000.log."""
    if pattern.is_dir():
        paths = [p for p in pattern.iterdir() if _LOG_NAME.search(unpacked_name(p.name)) and p.name[0] != "."]
    else:
        root = fixed_folder(pattern)
        paths = [root / name for name in glob.iglob(str(pattern.relative_to(root)), root_dir=root)]  # noqa: PTH207
    entries = []
    for path in paths:
        with suppress(FileNotFoundError):
            if stat.S_ISREG((found := path.stat()).st_mode):
                entries.append(FileEntry(found.st_mtime_ns, path, found.st_size, found.st_ino))
    return sorted(entries, key=lambda entry: (entry.modified_ns, _name_order(entry.path)))


def _name_order(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


def mark_of(head: bytes, size: int) -> bytes:
    """The same for a file that is renamed, copied or compressed. A hole of NULs says nothing but its size."""
    return digest(head[:MARKED_BYTES].strip(b"\0") or b"%d" % size)[:_MARK_BYTES]


class BacklogEnd(msgspec.Struct, frozen=True, array_like=True):
    """The newest file when the folder was first opened, with which the backlog ends."""

    path: bytes = b""
    size: int = 0
    modified_ns: int = 0


class FolderCursor(msgspec.Struct, array_like=True):
    path: bytes = b""
    checkpoint: Checkpoint = Checkpoint()
    since_ns: int = 0
    past: tuple[bytes, ...] = ()
    """With `since_ns`, how version 0.1.0 said what it had read. `migrate` turns them into `marks`."""
    marks: bytes = b""
    """Of the files that were read, end to end."""
    ends: dict[bytes, Checkpoint] = {}
    """Where the latest of them were left, by path, in case they grow."""
    inode: int = 0
    first: BacklogEnd | None = None

    @staticmethod
    def decode(cursor: bytes) -> "FolderCursor":
        try:
            if cursor.startswith(_VERSION):
                return msgspec.msgpack.decode(cursor[len(_VERSION) :], type=FolderCursor)
        except msgspec.DecodeError:
            pass
        raise SidecarError("the saved place is not one in a folder of logs; use a new --state folder")

    def encode(self) -> bytes:
        return _VERSION + msgspec.msgpack.encode(self)

    def read_marks(self) -> set[bytes]:
        return {self.marks[at : at + _MARK_BYTES] for at in range(0, len(self.marks), _MARK_BYTES)}

    def leave(self, mark: bytes) -> None:
        self.marks += mark
        self.ends = dict([*self.ends.items(), (self.path, self.checkpoint)][-_ENDS_KEPT:])

    def forget_absent(self, present: set[bytes]) -> None:
        """Not at once, and not when all are gone: they may only have been moved away for a while."""
        read = self.read_marks()
        if len(read - present) > _ABSENT_KEPT and read & present:
            self.marks = b"".join(read & present)

    def migrate(self, files: Iterable[tuple[Path, int, bytes, bytes]]) -> None:
        """Takes each file's path, time of change, head and mark, and only if there is something to do."""
        if not self.since_ns and not self.past:
            return
        self.marks = b"".join(
            mark
            for path, modified_ns, head, mark in files
            if modified_ns < self.since_ns
            or digest(os.fsencode(unpacked_name(path.name)) + b"\0" + head[:256].partition(b"\n")[0])
            in self.past
        )
        self.since_ns, self.past = 0, ()
