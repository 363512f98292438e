"""Gives a learned match back the rows of players who expired, and have since been banned or watched."""

from sqlalchemy import Connection, select

from sidecar.match.aggregates import ACCOUNTS
from sidecar.records import MatchRecord
from sidecar.state import tombstone
from sidecar.store import copies, decisions, merges
from sidecar.store.aggregates import Aggregates, own_key, pack
from sidecar.store.bulk import upsert
from sidecar.store.database import note_removal, take_stamps
from sidecar.store.schema import rows, tombstones


def relearn(connection: Connection, aggregates: Aggregates, record: MatchRecord, learned: int) -> bool:
    """`learned` is the match's stamp. Returns whether anyone's rows were missing."""
    merged = merges.merged(connection)
    watched = decisions.watched(connection, merged)
    stored = connection.execute(select(rows).where(rows.c.stamp == learned)).all()
    keyed = [(own_key(record, row), row) for row in record.rows]
    absent = {key[0] for key, row in keyed if row.aggregate is ACCOUNTS} - {row.player for row in stored}
    wanted = {player for player in absent if merged.get(player, player) in watched}
    # Whatever the log's dates say, a match that was learned before an erasure is older than it.
    erased = set(connection.scalars(select(tombstones.c.digest).where(tombstones.c.stamp > learned)))
    if not (wanted := {player for player in wanted if tombstone(player) not in erased}):
        return False
    ours, theirs = record.fingerprint, copies.fingerprint_of(connection, record.header.key)
    if ours and theirs and ours.cut and ours.events < theirs.events:  # part of the match would pass for all
        return False
    held = {(row.player, row.other, row.ledger, row.scope) for row in stored}
    missing = [
        (*place, pack(row.data))
        for key, row in keyed
        if not wanted.isdisjoint(key)
        and (absent - wanted).isdisjoint(key)
        and (place := (*key, row.aggregate.name, row.scope)) not in held
    ]
    first = max((row.ordinal for row in stored), default=-1) + 1
    upsert(connection, rows, [(learned, ordinal, *row) for ordinal, row in enumerate(missing, first)])
    (stamp,) = take_stamps(connection)
    note_removal(connection, stamp)
    aggregates.rebuild(connection, wanted, stamp)
    return True
