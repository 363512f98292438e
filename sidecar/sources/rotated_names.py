"""What the names of rotated files say: which belong to a log, and in what order."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from pathlib import PurePath

from sidecar.sources.rotated_file import RotatedFile

_PACKED = re.compile(r"\.(gz|xz|bz2|zst|zip)$")
_NUMBER = re.compile(r"[._-](\d{1,4})(\.[A-Za-z]+)?$")
_PORT = re.compile(r"(?<!\d)[1-6]\d{4}(?!\d)|(?<![\d._:T-])[._-](?:2[1-9]|[3-9]\d)\d\d(?![._:T-]?\d)")
_COPIED_WITHIN_NS = 2 * 10**9
_DATE = re.compile(r"20\d\d[._-]?[01]\d[._-]?[0-3]\d[\dT._:-]*")


def unpacked_name(name: str) -> str:
    return _PACKED.sub("", name)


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
    return re.compile(f"({'|'.join(forms)})({_PACKED.pattern})?")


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
