"""Which files of a folder or glob are logs, and in what order."""

import glob
import re
import stat
from pathlib import Path
from typing import NamedTuple

from sidecar.sources.naming import unpacked_name

_WILDCARD = re.compile(r"[*?\[]")
_LOG_NAME = re.compile(r"\.(log|jsonl|ndjson)([._-]\d[\dT._:-]*)?$", re.IGNORECASE)
_BINARY = (
    b"\x1f\x8b",
    b"\xfd7zXZ",
    b"BZh",
    b"PK\x03\x04",
    b"\x28\xb5\x2f\xfd",
    b"HL2DEMO",
    b"HLDEMO",
    b"PBDEMS",
)


class Entry(NamedTuple):
    modified_ns: int
    path: Path
    size: int
    inode: int


def is_folder_or_glob(path: Path) -> bool:
    """A file that exists is never a glob, whatever its name."""
    return path.is_dir() or (_WILDCARD.search(str(path)) is not None and not path.exists())


def fixed_folder(pattern: Path) -> Path:
    return next((folder for folder in (pattern, *pattern.parents) if folder.is_dir()), pattern.parent)


def is_text(head: bytes) -> bool:
    return not head.startswith(_BINARY)


def list_logs(pattern: Path, *, packed: bool = False) -> list[Entry]:
    """Oldest first. Names only settle ties, since L1231000.log comes before L0101000.log."""
    if pattern.is_dir():
        paths = [p for p in pattern.iterdir() if _LOG_NAME.search(unpacked_name(p.name)) and p.name[0] != "."]
    else:
        root = fixed_folder(pattern)
        paths = [root / name for name in glob.iglob(str(pattern.relative_to(root)), root_dir=root)]  # noqa: PTH207
    entries = []
    for path in paths:
        if packed or unpacked_name(path.name) == path.name:
            try:
                found = path.stat()
            except FileNotFoundError:
                continue
            if stat.S_ISREG(found.st_mode):
                entries.append(Entry(found.st_mtime_ns, path, found.st_size, found.st_ino))
    return sorted(entries, key=lambda entry: (entry.modified_ns, _name_order(entry.path)))


def _name_order(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))
