"""Erasing players, and keeping them erased."""

import time
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec.msgpack import decode
from sqlalchemy import Connection, bindparam, delete, select

from sidecar.knowledge import tombstone
from sidecar.messages import Publication, Skill, topic_of
from sidecar.play.ledgers import RENAMES, Fact
from sidecar.store import outbox, schema
from sidecar.store.bulk import upsert
from sidecar.store.database import note_removal, take_stamps
from sidecar.store.folding import about
from sidecar.store.schema import cases, join_mentions, retained, rows, servers, states, tombstones

if TYPE_CHECKING:  # importing the pipeline would load every analysis
    from sidecar.pipeline.step import Step

_ERASED_SINCE = select(tombstones.c.digest).where(tombstones.c.stamp > bindparam("seen"))


def erase(connection: Connection, players: Collection[str]) -> int:
    """Returns how many of them had anything stored."""
    (stamp,) = take_stamps(connection)
    note_removal(connection, stamp)
    links = select(states.c.player, states.c.data).where(
        states.c.ledger == RENAMES.name, states.c.other.in_(players)
    )
    later_names = {name for name, link in connection.execute(links) if decode(link, type=Fact).holds}

    found: set[str] = set()
    for key in connection.execute(select(states.c.player, states.c.other).where(about(states, players))):
        found.update(key)
    for table in (states, rows):
        connection.execute(delete(table).where(about(table, players)))
    found.update(player for player in players if _erase_messages(connection, player))
    _clear_skill_topics(connection, players)

    # An old log must not bring them back under a later name, unless that name is someone's own.
    later_names -= set(connection.scalars(select(states.c.player).where(states.c.player.in_(later_names))))
    now = time.time()
    upsert(connection, tombstones, [(tombstone(player), stamp, now) for player in {*players, *later_names}])
    return len(found.intersection(players))


def _erase_messages(connection: Connection, player: str) -> bool:
    """Deletes what mentions the player, and has the broker delete its retained copies."""
    mention = join_mentions([player])
    topics = connection.execute(
        select(retained.c.server, retained.c.topic).where(
            retained.c.mentions.contains(mention, autoescape=True)
        )
    ).all()
    deleted = sum(
        connection.execute(delete(table).where(table.c.mentions.contains(mention, autoescape=True))).rowcount
        for table in (cases, retained, schema.outbox)
    )
    for server, topic in topics:
        outbox.enqueue(connection, server, [_clearing(topic)])
    return deleted > 0


def _clear_skill_topics(connection: Connection, players: Collection[str]) -> None:
    """Estimates made during a match are retained by the broker without passing through the store."""
    for server in connection.scalars(select(servers.c.name)).all():
        topics = [topic_of(server, f"{Skill.channel}/{player}") for player in players]
        outbox.enqueue(connection, server, [_clearing(topic) for topic in topics])


def _clearing(topic: str) -> Publication:
    return Publication(topic, "", retain=True, durable=True)


def without_erased(connection: Connection, step: "Step", seen: int) -> "Step":
    """Leaves out whoever was erased after `seen`, which the pipeline that made the step could not know."""
    erased = set(connection.scalars(_ERASED_SINCE, {"seen": seen}))
    if not erased:
        return step

    def allowed(players: Iterable[str]) -> bool:
        return erased.isdisjoint(map(tombstone, players))

    record = step.record
    if record is not None:
        record = replace(record, rows=tuple(row for row in record.rows if allowed(row.key)))
    return replace(
        step,
        record=record,
        cases=[case for case in step.cases if allowed(case.alert.mentions())],
        publications=[each for each in step.publications if allowed(each.mentions)],
    )
