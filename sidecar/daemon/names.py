"""Which server each followed log belongs to."""

import re
from collections.abc import Sequence
from pathlib import Path

from sidecar.errors import SidecarError
from sidecar.sources.opening import STDIN, locate

_UNFIT_FOR_A_TOPIC = re.compile(r"[^A-Za-z0-9_.-]+")


def _parts(log: Path | str) -> tuple[str, ...]:
    if isinstance(log, Path):
        return log.stem, *reversed(log.parent.parts)
    return ("stdin",) if log == STDIN else (log.rpartition(":")[2], log)


def name_servers(logs: Sequence[str], server: str) -> dict[str, Path | str]:
    """One log is `server`. Each of several adds the part of its path that sets it apart."""
    paths = [locate(log) for log in logs]
    if len(paths) == 1:
        return {server: paths[0]}
    parts = [_parts(path) for path in paths]
    for level in zip(*parts, strict=False):
        names = [f"{server}-{_UNFIT_FOR_A_TOPIC.sub('-', part)}"[:64] for part in level]
        if len(set(names)) == len(paths):
            return dict(zip(names, paths, strict=True))
    raise SidecarError(
        "cannot tell these logs' servers apart by file or folder name: "
        "give each log once, or run one daemon for each with its own --server"
    )
