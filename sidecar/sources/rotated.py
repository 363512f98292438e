"""One file that may hold a part of the log, and what its name and its content say about it."""

import os
import re
from collections.abc import Callable
from contextlib import closing
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path, PurePath

from sidecar.sources.base import CHUNK_BYTES
from sidecar.sources.checkpoint import (
    DISTINCT_BYTES,
    HEAD_BYTES,
    TAIL_BYTES,
    Checkpoint,
    Fingerprinter,
    digest,
    prefix_hashes,
)
from sidecar.sources.logfile import PACKED_NAME, LogFile, unpacked_name

_NUMBER = re.compile(r"[._-](\d{1,4})(\.[A-Za-z]+)?$")
_PORT = re.compile(r"(?<!\d)[1-6]\d{4}(?!\d)|(?<![\d._:T-])[._-](?:2[1-9]|[3-9]\d)\d\d(?![._:T-]?\d)")
_COPIED_WITHIN_NS = 2 * 10**9
_DATE = re.compile(r"20\d\d[._-]?[01]\d[._-]?[0-3]\d[\dT._:-]*")


class RotationUnderWayError(Exception):
    """The files moved while they were being examined. Look again."""


def fingerprint_at(checkpoint: Checkpoint, file: LogFile) -> Fingerprinter | None:
    """The fingerprint that ends at `checkpoint`, if this file has that checkpoint."""
    head = file.read_at(0, min(checkpoint.offset, HEAD_BYTES))
    if prefix_hashes(head) != checkpoint.head:
        return None
    length = min(checkpoint.offset, TAIL_BYTES)
    tail = file.read_at(checkpoint.offset - length, length)
    return Fingerprinter(checkpoint.offset, head, tail) if digest(tail) == checkpoint.tail else None


class RotatedFile:
    """A file as it was when its folder was listed. It keeps no descriptor: there may be hundreds."""

    def __init__(self, path: Path, stat: os.stat_result) -> None:
        self.path = path
        self.stat = stat
        with closing(self.open()) as file:
            self.head = file.read_at(0, HEAD_BYTES)
            self.is_compressed = file.is_compressed
            self.unknown_archive = file.unknown_archive
        self._has: dict[Checkpoint, bool] = {}

    def open(self) -> LogFile:
        try:
            file = LogFile(self.path)
        except FileNotFoundError:
            raise RotationUnderWayError from None
        if not os.path.samestat(file.stat(), self.stat):
            file.close()
            raise RotationUnderWayError
        return file

    def has(self, checkpoint: Checkpoint) -> bool:
        if not prefix_hashes(self.head).startswith(checkpoint.head):
            return False
        if checkpoint not in self._has:
            with closing(self.open()) as file:
                self._has[checkpoint] = fingerprint_at(checkpoint, file) is not None
        return self._has[checkpoint]

    def end(self) -> Checkpoint:
        length, tail = self._end
        return Checkpoint(length, prefix_hashes(self.head), digest(tail))

    def once_ended_at(self, checkpoint: Checkpoint) -> bool:
        """It may have grown since, unless it was then so short that any newer file could start that way."""
        return self.has(checkpoint) and (
            checkpoint.offset >= DISTINCT_BYTES or len(self.head) == checkpoint.offset
        )

    def stops_short_of(self, checkpoint: Checkpoint) -> bool:
        """Whether this looks like a copy of the file with `checkpoint`, taken before it got that far."""
        return (
            checkpoint.head.startswith(prefix_hashes(self.head[: checkpoint.offset]))
            and self._end[0] < checkpoint.offset
        )

    def is_start_of(self, other: "RotatedFile") -> bool:
        if not other.head.startswith(self.head):
            return False
        with closing(other.open()) as file:
            return self.is_start_of_file(file)

    def is_start_of_file(self, file: LogFile) -> bool:
        if file.read_at(0, len(self.head)) != self.head:
            return False
        length, tail = self._end
        return file.read_at(length - len(tail), len(tail)) == tail

    @cached_property
    def _end(self) -> tuple[int, bytes]:
        with closing(self.open()) as file:
            length, tail = 0 if file.is_compressed else max(0, self.stat.st_size - TAIL_BYTES), b""
            while chunk := file.read_at(length, CHUNK_BYTES):
                length, tail = length + len(chunk), (tail + chunk)[-TAIL_BYTES:]
            return length, tail


def is_rotated(name: str, live_name: str) -> bool:
    """Not with a port that the live name lacks, as in `games.log.27961` or `games-20260101-27961.log`."""
    if not _rotated_names(live_name).fullmatch(name):
        return False
    return set(_PORT.findall(name)) <= set(_PORT.findall(live_name))


@lru_cache
def _rotated_names(live_name: str) -> re.Pattern[str]:
    """Matches `games.log.1`, `games.log.old`, `games.1.log` and `games-20260101.log`.

    Not `games2.log` or `games-27961.log`, which are other servers, nor `games.log.json`.
    """
    name = PurePath(live_name)
    whole, stem, suffix = re.escape(live_name), re.escape(name.stem), re.escape(name.suffix)
    forms = [
        rf"{whole}([._-](\d[\dT._:-]*|old|bak|prev))?",
        rf"{stem}(\.\d{{1,3}}|[._-]({_DATE.pattern}|\d{{10}}|old)){suffix}",
    ]
    if dated := _DATE.search(live_name):  # the target of a symlink that moves on every day
        before, after = live_name[: dated.start()], live_name[dated.end() :]
        forms.append(re.escape(before) + _DATE.pattern + re.escape(after))
    return re.compile(f"({'|'.join(forms)})({PACKED_NAME.pattern})?")


def by_numbers(name: str) -> tuple[int, ...]:
    """A key that puts successive generations side by side, in one direction or the other."""
    return tuple(map(int, re.findall(r"\d+", unpacked_name(name))))


def oldest_first(files: list[RotatedFile]) -> list[RotatedFile]:
    """By time of change, except where names know better: compressing may have renewed that time."""
    ordered = sorted(files, key=lambda file: (file.stat.st_mtime_ns, file.path.name))
    direction = 1 if _numbers_grow_with_time(ordered) else -1
    _rearrange(ordered, _date)
    _rearrange(ordered, lambda file: tuple(direction * number for number in _number(file)))
    return ordered


def _date(file: RotatedFile) -> tuple[int, ...]:
    found = _DATE.search(file.path.name)
    return tuple(map(int, re.findall(r"\d+", found[0]))) if found else ()


def _number(file: RotatedFile) -> tuple[int, ...]:
    found = None if _date(file) else _NUMBER.search(unpacked_name(file.path.name))
    return (int(found[1]),) if found else ()


def _numbers_grow_with_time(files: list[RotatedFile]) -> bool:
    """logrotate gives the oldest file the highest number; a script with a counter does the opposite."""
    steps = [
        later.stat.st_mtime_ns - earlier.stat.st_mtime_ns
        for earlier, later in pairwise(sorted(filter(_number, files), key=_number))
        if earlier.is_compressed == later.is_compressed
    ]
    return bool(steps) and min(steps) > _COPIED_WITHIN_NS


def _rearrange(files: list[RotatedFile], key: Callable[[RotatedFile], tuple[int, ...]]) -> None:
    """Sorts the files that have a key among themselves; the others keep their positions."""
    positions = [at for at, file in enumerate(files) if key(file)]
    for at, file in zip(positions, sorted((files[at] for at in positions), key=key), strict=True):
        files[at] = file
