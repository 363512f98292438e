"""Finds the stored copy of a match, where the knowledge does not hold enough to."""

from collections.abc import Iterable
from dataclasses import replace

from msgspec.msgpack import decode
from msgspec.structs import replace as amended
from sqlalchemy import Connection, bindparam, delete, select, update

from sidecar.fingerprints import Fingerprint
from sidecar.ids import digest
from sidecar.match.aggregates import ACCOUNTS, Appearance
from sidecar.records import MatchHeader, MatchRecord
from sidecar.store.aggregates import pack
from sidecar.store.bulk import upsert
from sidecar.store.schema import fingerprints, matches, outlines, rows

_DAY_S = 86_400
_DRIFT_S = 4 * 3600
"""How much earlier version 0.1.0 may have dated a match that followed a restart."""

_OUTLINED = (
    select(matches.c.key, matches.c.stamp, matches.c.header, outlines.c.outline)
    .join(outlines, outlines.c.key == matches.c.key)
    .where(outlines.c.outline.in_(bindparam("outlines", expanding=True)))
    .order_by(matches.c.stamp)
)


def save(connection: Connection, record: MatchRecord, stamp: int) -> None:
    if match := record.fingerprint:
        loaded = match.commonplace or match.cut is not None
        values = (record.header.key, stamp, loaded, " ".join(record.marks), pack(match))
        upsert(connection, fingerprints, [values])


def fingerprint_of(connection: Connection, key: str) -> Fingerprint | None:
    data = connection.scalar(select(fingerprints.c.data).where(fingerprints.c.key == key))
    return None if data is None else decode(data, type=Fingerprint)


def under_own_key(record: MatchRecord, server: str) -> MatchRecord:
    """For a match whose key another server's, which only looks the same, has just taken."""
    return replace(record, header=amended(record.header, key=digest(record.header.key, server)))


def has_longer_copy(connection: Connection, match: Fingerprint) -> bool:
    """A match that is cut within its opening has a key of its own. It is one search for each log."""
    if match.cut is None:
        return False
    alike = select(fingerprints.c.data).where(fingerprints.c.marks.contains(match.cut.mark))
    for other in (decode(data, type=Fingerprint) for data in connection.scalars(alike).all()):
        longer = other.events > match.events or (match.cut.torn and other.events == match.events)
        if longer and match.is_placed_as(other):
            return True
    return False


def adopt(connection: Connection, record: MatchRecord) -> bool:
    """Whether version 0.1.0 learned this match under another key. If so, the key becomes this one.

    A key hashes events, so it changes wherever a game's lines are now read better. The map, the time
    and most of the scoreboard do not.
    """
    header = record.header
    if record.fingerprint is None or header.seen_at is not None:  # what is played now is new
        return False
    ours = _scoreboard(row.data for row in record.rows if isinstance(row.data, Appearance))
    near = sorted({outline(header), outline(amended(header, date=header.date - _DRIFT_S))})
    for key, stamp, data, outlined in connection.execute(_OUTLINED, {"outlines": near}).all():
        if key == record.fingerprint.opening or not _coincide(header, decode(data, type=MatchHeader)):
            continue
        stored = select(rows.c.data).where(rows.c.stamp == stamp, rows.c.ledger == ACCOUNTS.name)
        theirs = _scoreboard(decode(data, type=Appearance) for data in connection.scalars(stored))
        if len(ours & theirs) * 2 > min(len(ours), len(theirs)):
            connection.execute(delete(outlines).filter_by(outline=outlined, key=key))
            connection.execute(update(matches).where(matches.c.key == key).values(key=header.key))
            return True
    return False


def outline(header: MatchHeader) -> str:
    """A stored format, which the second migration also writes."""
    when = f"day {header.date // _DAY_S:.0f}" if header.dated else f"{header.duration_s:.0f} s"
    return digest(header.map, when)


def _coincide(ours: MatchHeader, theirs: MatchHeader) -> bool:
    as_long = round(ours.duration_s) == round(theirs.duration_s)
    if not ours.dated:
        return as_long
    later_s = ours.date - theirs.date
    return -ours.duration_s < later_s < theirs.duration_s or (as_long and 0 <= later_s <= _DRIFT_S)


def _scoreboard(appearances: Iterable[Appearance]) -> set[tuple[str, int, int]]:
    return {(each.name, each.kills, each.deaths) for each in appearances if each.kills or each.deaths}
