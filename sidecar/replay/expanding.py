"""Turns the logs that a user names into files."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import structlog

from sidecar.dialects import Reader
from sidecar.errors import SidecarError
from sidecar.sources import is_folder_or_glob, read_finished
from sidecar.sources.listing import list_logs

STDIN = Path("/dev/stdin")


def expand_logs(logs: Iterable[Path]) -> list[Path]:
    """A folder or glob gives its logs, oldest first, and `-` standard input."""
    files = []
    for log in logs:
        if str(log) == "-":
            files.append(STDIN)
        elif is_folder_or_glob(log):
            found = [
                entry.path for entry in list_logs(log, packed=True) if entry.size and _is_log(entry.path)
            ]
            if not found:
                raise SidecarError(f"there is no log of a known dialect in {log}")
            files += found
        elif log.exists():
            files.append(log)
        else:
            raise SidecarError(f"there is no log at {log}")
    return files


def _is_log(path: Path) -> bool:
    reader, reason = Reader(), "it is in no known dialect"
    try:
        with closing(read_finished(path)) as batches:
            for batch in batches:
                for at in range(0, len(batch.lines), 64):
                    reader.feed(batch.lines[at : at + 64])
                    if reader.dialect:
                        return True
    except SidecarError as error:
        reason = str(error)
    structlog.get_logger().warning("a file is left out", file=str(path), reason=reason)
    return False
