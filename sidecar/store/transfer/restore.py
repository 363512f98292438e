"""Puts a backup in a store's place, without taking back an erasure or repeating a notification."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path

from sqlalchemy import Connection, select, update

from sidecar.errors import SidecarError
from sidecar.knowledge import tombstone
from sidecar.settings import State
from sidecar.store import erasure, migrations, schema
from sidecar.store.bulk import upsert
from sidecar.store.database import note_removal, take_stamps
from sidecar.store.files import StoreUnavailable
from sidecar.store.notices import Progress
from sidecar.store.schema import counter, notices, tombstones
from sidecar.store.transfer import copying
from sidecar.store.transfer.archive import Archive, too_new
from sidecar.store.transfer.solitude import alone_with
from sidecar.store.transfer.wreck import set_aside_if_damaged


@dataclass(frozen=True, slots=True)
class Restored:
    made_at: float
    matches: int
    knew_erasures: bool
    """Whether there was a store to say who has been erased since the backup."""
    erased_again: int
    wreck: Path | None
    """Where a damaged store was put."""


def restore_backup(path: Path, state: State, *, replace: bool) -> Restored:
    """In one transaction. The store gets a new id, by which each daemon knows to read its log again."""
    try:
        with path.open("rb") as file:
            archive = Archive(file, path)
            if archive.header.revision not in migrations.revisions():
                raise too_new(path)
            return _restore(archive, state, replace)
    except OSError as error:
        raise SidecarError(f"cannot read {path}: {str(error.strerror or error).lower()}") from None


def _restore(archive: Archive, state: State, replace: bool) -> Restored:
    damaged = set_aside_if_damaged(state) if replace and isinstance(state, Path) else None
    wreck, graves = damaged or (None, {})
    with alone_with(state) as database:
        with database.writing() as connection:
            occupied = copying.holds_anything(connection)
            if occupied and not replace:
                raise SidecarError(f"{database.name} already holds a store: add --replace to overwrite it")
            graves |= _graves(connection)
            told = [tuple(row) for row in connection.execute(select(notices))]

            copying.replace_all(connection, archive.batches(), archive.header.revision)
            connection.execute(update(counter).values(store_id=secrets.token_hex(8)))
            _settle_notices(connection, told)
            erased = _erase_again(connection, graves, archive.header.made_at)
            matches = copying.count_matches(connection)
        with suppress(StoreUnavailable):  # the restore stands, even with no room for this
            database.rewrite()
            database.empty_log()
    return Restored(archive.header.made_at, matches, occupied, erased, wreck)


def _settle_notices(connection: Connection, told: list[tuple[object, ...]]) -> None:
    """What waited at the backup has most likely been sent since. The replaced store knows better."""
    unsent = notices.c.progress.in_([Progress.WAITING.value, Progress.TRIED.value])
    connection.execute(update(notices).where(unsent).values(progress=Progress.ANNOUNCED.value))
    upsert(connection, notices, told)
    # The replaced store's stamps lie in this one's future, and would hide a later retraction.
    last = select(counter.c.stamp).scalar_subquery()
    connection.execute(update(notices).where(notices.c.stamp > last).values(stamp=last))


def _graves(connection: Connection) -> dict[str, float]:
    found = connection.execute(select(tombstones.c.digest, tombstones.c.erased_at))
    return {row.digest: row.erased_at for row in found}


def _erase_again(connection: Connection, graves: Mapping[str, float], made_at: float) -> int:
    """Applies the erasures that the backup has missed, and returns how many players it had of those."""
    known = _graves(connection)
    missed = {
        digest: at
        for digest, at in graves.items()
        if at != known.get(digest) and at > min(known.get(digest, -inf), made_at)
    }
    if not missed:
        return 0
    players = {player for player in _everyone(connection) if tombstone(player) in missed}
    found = erasure.erase(connection, players, even_watched=True, opt_out=False).found if players else 0
    (stamp,) = take_stamps(connection)
    note_removal(connection, stamp)
    upsert(connection, tombstones, [(digest, stamp, at) for digest, at in missed.items()])
    erasure.withdraw_models(connection, missed.keys())
    return found


def _everyone(connection: Connection) -> Iterator[str]:
    """A tombstone is a hash, so the only way to its player is to try them all."""
    for table in schema.metadata.sorted_tables:
        for column in table.columns:
            if column.name in ("player", "other", "mentions"):
                query = select(column).distinct().execution_options(yield_per=copying.BATCH_ROWS)
                for ids in connection.scalars(query):
                    yield from ids.split()
