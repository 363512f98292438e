"""Carries a state folder over to a database."""

import shutil
from pathlib import Path

from sidecar.backup import tables
from sidecar.backup.archive import whole_file
from sidecar.backup.restore import exclusive_access
from sidecar.errors import SidecarError
from sidecar.settings import DatabaseUrl
from sidecar.store import schema


def move_store(source: Path, target: DatabaseUrl, *, journals_from: Path, journals_to: Path) -> int:
    """Returns how many matches it holds. The store keeps its id, so its journals stay valid."""
    with exclusive_access(source) as old, exclusive_access(target) as new:
        with new.writing() as writing, old.reading() as reading:
            if tables.holds_anything(writing):
                raise SidecarError(
                    f"{new.name} already holds a store, and two cannot be merged: give an empty database"
                )
            if journals_from.resolve() != journals_to.resolve():
                _copy_journals(journals_from / "journals", journals_to / "journals")
            batches, matches = tables.read_all(reading), tables.count_matches(reading)
            tables.replace_all(writing, batches, schema.REVISION)
        new.rewrite()  # gives the planner its statistics
    return matches


def _copy_journals(source: Path, target: Path) -> None:
    """After a crash, the last writes are in the `-wal` file."""
    try:
        for journal in source.glob("*.db"):
            for folder in (target.parent, target):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            recent = journal.with_name(f"{journal.name}-wal")
            (target / recent.name).unlink(missing_ok=True)
            for path in filter(Path.exists, (journal, recent)):
                with path.open("rb") as original, whole_file(target / path.name) as copy:
                    shutil.copyfileobj(original, copy)
    except OSError as error:
        raise SidecarError(f"cannot copy the journals to {target}: {str(error.strerror).lower()}") from None
