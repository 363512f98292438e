"""Which server each followed log belongs to."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from os.path import lexists
from pathlib import Path

from sidecar.errors import SidecarError
from sidecar.sources import STDIN, locate

_LONGEST = 64
_FIT_FOR_A_TOPIC = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")
_UNFIT_FOR_A_TOPIC = re.compile(r"[^A-Za-z0-9_.-]+")
_NAMED = re.compile(r"([^/\\=*?\[]*)=(.*)", re.DOTALL)


def name_servers(logs: Sequence[str], server: str) -> dict[str, Path | str]:
    """`NAME=LOG` is NAME. A lone other log is `server`, and each of several adds what sets its path apart."""
    given = [_split(log) for log in logs]
    if twice := _repeated([log for _, log in given]):
        raise SidecarError(f"cannot tell two servers apart: {twice} is given twice")
    derived = iter(_derive([log for name, log in given if name is None], server))
    names = [name or next(derived) for name, _ in given]
    if twice := _repeated(names):
        raise SidecarError(f"two logs would be the server {twice}: tell them apart with NAME=LOG")
    return {name: log for name, (_, log) in zip(names, given, strict=True)}


def _split(argument: str) -> tuple[str | None, Path | str]:
    named = _NAMED.fullmatch(argument)
    if named is None or lexists(argument):
        return None, locate(argument)
    name, log = named.groups()
    if not _FIT_FOR_A_TOPIC.fullmatch(name) or len(name) > _LONGEST:
        raise SidecarError(
            f"{name!r} cannot name a server: use up to {_LONGEST} letters, digits, dots, - and _, "
            "starting with a letter or digit"
        )
    if not log:
        raise SidecarError(f"the server {name} has no log: write {name}=LOG")
    return name, locate(log)


def _derive(logs: Sequence[Path | str], server: str) -> list[str]:
    if len(logs) < 2:
        return [server] * len(logs)
    levels = list(zip_longest(*map(_parts, logs), fillvalue=""))
    choices = [[level] for level in levels if all(level)]
    if differing := [level for level in reversed(levels) if len(set(level)) > 1]:
        choices.append(differing)
    for chosen in choices:
        names = [
            _UNFIT_FOR_A_TOPIC.sub("-", "-".join([server, *filter(None, parts)]))[:_LONGEST]
            for parts in zip(*chosen, strict=True)
        ]
        if len(set(names)) == len(logs):
            return names
    raise SidecarError("cannot tell these logs' servers apart by their paths: name each, as in NAME=LOG")


def _parts(log: Path | str) -> tuple[str, ...]:
    """The most particular first."""
    if isinstance(log, Path):
        return log.stem, *reversed(log.parent.parts[1:])
    return ("stdin",) if log == STDIN else (log.rpartition(":")[2], log)


def _repeated(items: Sequence[Path | str]) -> Path | str | None:
    return next((item for item, count in Counter(items).items() if count > 1), None)
