"""Writes one moment of a store to a file."""

import time
from contextlib import closing
from pathlib import Path

from sidecar.errors import SidecarError
from sidecar.settings import State
from sidecar.store import schema
from sidecar.store.database import Database
from sidecar.store.transfer import archive, copying
from sidecar.store.transfer.whole_file import whole_file


def back_up(state: State, path: Path) -> int:
    """Returns how many matches the backup holds. Daemons may go on writing meanwhile."""
    try:
        _check_replaceable(path)
        with (
            whole_file(path.resolve()) as file,
            closing(Database(state)) as database,
            database.reading() as connection,
        ):
            matches = copying.count_matches(connection)
            try:
                archive.write(
                    file, archive.Header(schema.REVISION, time.time()), copying.read_all(connection)
                )
            except OSError as error:  # or the database would take it for its own
                raise _unwritable(path, error) from None
    except OSError as error:
        raise _unwritable(path, error) from None
    return matches


def _check_replaceable(path: Path) -> None:
    """A slip of the hand must not cost a log, or the store itself."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(archive.SIGNATURE)) in (archive.SIGNATURE, b""):
                return
    raise SidecarError(f"{path} exists and is not a backup: give the name of a new file")


def _unwritable(path: Path, error: OSError) -> SidecarError:
    return SidecarError(f"cannot write {path}: {str(error.strerror).lower()}")
