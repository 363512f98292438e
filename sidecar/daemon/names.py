"""Which server each followed log belongs to."""

import re
from collections.abc import Sequence
from os.path import abspath
from pathlib import Path

from sidecar.errors import SidecarError

_UNFIT_FOR_A_TOPIC = re.compile(r"[^A-Za-z0-9_.-]+")


def name_servers(logs: Sequence[str], server: str) -> dict[str, Path]:
    """One log is `server`. Each of several adds the part of its path that sets it apart."""
    paths = [Path(abspath(log)) for log in logs]  # noqa: PTH100 - resolving would follow a symlink that may be swapped
    if len(paths) == 1:
        return {server: paths[0]}
    parts = [(path.stem, *reversed(path.parent.parts)) for path in paths]
    for level in zip(*parts, strict=False):
        names = [f"{server}-{_UNFIT_FOR_A_TOPIC.sub('-', part)}"[:64] for part in level]
        if len(set(names)) == len(paths):
            return dict(zip(names, paths, strict=True))
    raise SidecarError(
        "cannot tell these logs' servers apart by file or folder name: "
        "give each log once, or run one daemon for each with its own --server"
    )
