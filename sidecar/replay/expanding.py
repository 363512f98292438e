"""Turns the logs that a user names into files."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import structlog

from sidecar.dialects import Reader
from sidecar.errors import SidecarError
from sidecar.sources import is_folder_or_glob, read_finished
from sidecar.sources.descriptors import STANDARD_INPUT
from sidecar.sources.listing import list_logs


def expand_logs(logs: Iterable[Path]) -> list[Path]:
    """A folder or glob gives its logs, oldest first, and `-` standard input."""
    files = []
    for log in logs:
        if str(log) == "-":
            files.append(STANDARD_INPUT)
        elif is_folder_or_glob(log):
            files += _logs_in(log)
        elif log.exists():
            files.append(log)
        else:
            raise SidecarError(f"there is no log at {log}")
    return files


def _logs_in(folder: Path) -> list[Path]:
    faults = {entry.path: _fault(entry.path) for entry in list_logs(folder, packed=True) if entry.size}
    found = [path for path, fault in faults.items() if fault is None]
    if not found:
        raise SidecarError(f"there is no log of a known dialect in {folder}")
    for path, fault in faults.items():
        if fault:
            structlog.get_logger().warning("a file is left out", file=str(path), reason=fault)
    return found


def _fault(path: Path) -> str | None:
    """Why the file is no log, if it is none."""
    reader = Reader()
    try:
        with closing(read_finished(path)) as batches:
            for batch in batches:
                for at in range(0, len(batch.lines), 64):
                    reader.feed(batch.lines[at : at + 64])
                    if reader.dialect:
                        return None
    except SidecarError as error:
        return str(error)
    return "it is in no known dialect"
