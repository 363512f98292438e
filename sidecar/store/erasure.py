"""Erasing players, and keeping them erased."""

import time
from collections.abc import Collection, Iterable, Iterator, Set
from dataclasses import dataclass, replace
from math import inf
from typing import TYPE_CHECKING

from msgspec.msgpack import decode
from sqlalchemy import Connection, bindparam, delete, func, select, update

from sidecar.errors import SidecarError
from sidecar.ids import digest
from sidecar.match.aggregates import ACCOUNTS, RENAMES, Appearance, Fact
from sidecar.messages import Publication, Skill, topic_of
from sidecar.state import tombstone
from sidecar.store import decisions, merges, notices, outbox, redaction, schema
from sidecar.store.aggregates import about
from sidecar.store.bulk import upsert
from sidecar.store.database import note_removal, take_stamps
from sidecar.store.schema import cases, models, retained, rows, scrubs, servers, states, tombstones, watches

if TYPE_CHECKING:  # importing the pipeline would load every analysis
    from sidecar.pipeline.step import Step

IDS_PER_STATEMENT = 5000
"""SQLite takes 32,766 parameters, and a statement may name each id twice."""
OPTED_OUT = inf
"""As the time of an erasure, no play is ever newer."""

_ERASED_SINCE = select(tombstones.c.digest).where(tombstones.c.stamp > bindparam("seen"))


class StillWatched(SidecarError):  # noqa: N818 (it names a state that passes)
    """Nobody was erased, because the admin has banned or watches one of them."""


@dataclass(frozen=True, slots=True)
class Erasure:
    found: int = 0
    """How many of the given players had anything stored."""
    linked: tuple[str, ...] = ()
    """The other ids that went with them: merged accounts, and later names."""
    withdrawn: tuple[str, ...] = ()
    """The fitted models that had learned from them."""
    overwritten: bool = True
    """False where the deleted bytes are left to a database server."""


def erase(connection: Connection, given: Set[str], *, even_watched: bool, opt_out: bool) -> Erasure:
    players = merges.accounts_of(merges.merged(connection), given)
    if not even_watched and (watched := players.intersection(connection.scalars(select(watches.c.player)))):
        raise StillWatched(f"nobody was erased, because the watchlist has {', '.join(sorted(watched))}")
    later_names = _later_names(connection, players)
    names = _nicknames(connection, players)
    found = remove(connection, players)
    _clear_ratings_everywhere(connection, players)
    redaction.redact_notes(connection, players, names)
    # An old log must not bring them back under a later name, unless that name is someone's own.
    for batch in _batches(later_names):
        later_names -= set(connection.scalars(select(states.c.player).where(states.c.player.in_(batch))))
    digests = {tombstone(player) for player in players | later_names}
    (stamp,) = take_stamps(connection)
    note_removal(connection, stamp)
    at = OPTED_OUT if opt_out else time.time()
    graves = [(each, stamp, at) for each in sorted(digests)]
    upsert(connection, tombstones, graves, where="excluded.erased_at >= tombstones.erased_at")
    linked = tuple(sorted((players | later_names) - given))
    return Erasure(len(found & given), linked, withdraw_models(connection, digests))


def remove(connection: Connection, players: Set[str]) -> set[str]:
    """Deletes all that is about them, and returns those who had anything. Give every merged account."""
    (stamp,) = take_stamps(connection)
    note_removal(connection, stamp)
    found: set[str] = set()
    for batch in _batches(players):
        for table in (states, rows):
            keys = select(table.c.player, table.c.other).where(about(table, batch)).distinct()
            found.update(player for key in connection.execute(keys) for player in key)
            connection.execute(delete(table).where(about(table, batch)))
        found |= decisions.erase(connection, batch)
    found |= _erase_messages(connection, players)
    notices.erase_orphans(connection)
    connection.execute(delete(schema.cut_cases).where(schema.cut_cases.c.case_id.not_in(select(cases.c.id))))
    redaction.redact_alerts(connection, players, stamp)
    return found & set(players)


def opt_in(connection: Connection, players: Set[str]) -> int:
    """Turns opt-outs into plain erasures as of now, and returns how many there were."""
    (stamp,) = take_stamps(connection)
    note_removal(connection, stamp)
    lift = update(tombstones).values(stamp=stamp, erased_at=time.time())
    lift = lift.where(tombstones.c.erased_at == OPTED_OUT)
    return sum(
        connection.execute(lift.where(tombstones.c.digest.in_(batch))).rowcount
        for batch in _batches({tombstone(player) for player in players})
    )


def is_scrubbed(connection: Connection, server: str) -> bool:
    """Whether the server's daemon has masked everyone erased so far in its journal."""
    done = connection.scalar(select(scrubs.c.stamp).where(scrubs.c.server == server))
    return bool((done or 0) >= (connection.scalar(select(func.max(tombstones.c.stamp))) or 0))


def unscrubbed(connection: Connection) -> list[str]:
    """The servers that daemons have claimed, in whose journals someone erased may still be named."""
    latest = select(func.max(tombstones.c.stamp)).scalar_subquery()
    return sorted(connection.scalars(select(scrubs.c.server).where(scrubs.c.stamp < latest)))


def skill_clearing(server: str, player: str) -> Publication:
    return _clearing(topic_of(server, f"{Skill.channel}/{player}"))


def _clearing(topic: str) -> Publication:
    return Publication(topic, "", retain=True, durable=True)


def _clear_ratings_everywhere(connection: Connection, players: Set[str]) -> None:
    """The broker retains a rating made in mid-match without the store knowing, so any server may have one.

    A fleet has thousands, and waits meanwhile: the statements are per player, not per server.
    """
    names = connection.scalars(select(servers.c.name).order_by(servers.c.name)).all()
    for player in sorted(players) if names else ():
        topics = {server: skill_clearing(server, player).topic for server in names}
        keys = {server: digest(server, topic, "") for server, topic in topics.items()}
        for batch in _batches(keys.values()):
            connection.execute(delete(schema.outbox).where(schema.outbox.c.digest.in_(batch)))
        queued = [
            (stamp, server, keys[server], topics[server], True, schema.join_mentions(()), "")
            for server, stamp in zip(names, take_stamps(connection, len(names)), strict=True)
        ]
        upsert(connection, schema.outbox, queued)


def _batches(ids: Collection[str]) -> Iterator[list[str]]:
    ordered = sorted(ids)
    return (ordered[at : at + IDS_PER_STATEMENT] for at in range(0, len(ordered), IDS_PER_STATEMENT))


def _later_names(connection: Connection, players: Set[str]) -> set[str]:
    links = select(states.c.player, states.c.other, states.c.data).where(states.c.ledger == RENAMES.name)
    return {
        name
        for name, owner, link in connection.execute(links)
        if owner in players and decode(link, type=Fact).holds
    }


def _nicknames(connection: Connection, players: Set[str]) -> set[str]:
    seen = select(rows.c.data).where(rows.c.ledger == ACCOUNTS.name)
    return {
        name
        for batch in _batches(players)
        for data in connection.scalars(seen.where(rows.c.player.in_(batch)))
        for name in decode(data, type=Appearance).names
    }


def _erase_messages(connection: Connection, players: Set[str]) -> set[str]:
    """Deletes what mentions them, has the broker delete its retained copies, and returns who was in it."""
    found: set[str] = set()
    kept = select(retained.c.server, retained.c.topic, retained.c.mentions).order_by(retained.c.stamp)
    # A topic whose deletion is still waiting has left `retained`, but not the broker.
    queue = schema.outbox.c
    waiting = select(queue.server, queue.topic, queue.mentions).where(queue.retain).order_by(queue.stamp)
    clearings: dict[str, list[Publication]] = {}
    for query in (kept, waiting):
        for server, topic, mentions in connection.execute(query):
            if not players.isdisjoint(mentions.split()):
                clearings.setdefault(server, []).append(_clearing(topic))
    for table in (cases, retained, schema.outbox):
        everyone = connection.scalars(select(table.c.mentions).distinct())
        naming = [mentions for mentions in everyone if not players.isdisjoint(mentions.split())]
        found.update(player for mentions in naming for player in mentions.split())
        for batch in _batches(naming):
            connection.execute(delete(table).where(table.c.mentions.in_(batch)))
    for server, publications in clearings.items():
        for at in range(0, len(publications), IDS_PER_STATEMENT):
            outbox.enqueue(connection, server, publications[at : at + IDS_PER_STATEMENT])
    return found


def withdraw_models(connection: Connection, digests: Set[str]) -> tuple[str, ...]:
    fitted = connection.execute(select(models.c.name, models.c.taught_by).order_by(models.c.name))
    withdrawn = tuple(name for name, taught_by in fitted if not digests.isdisjoint(taught_by.split()))
    connection.execute(delete(models).where(models.c.name.in_(withdrawn)))
    return withdrawn


def without_erased(connection: Connection, step: "Step", seen: int) -> "Step":
    """Leaves out whoever was erased after `seen`, which the pipeline that made the step could not know."""
    erased = set(connection.scalars(_ERASED_SINCE, {"seen": seen}))
    if not erased:
        return step

    def is_erased(player: str) -> bool:
        return tombstone(player) in erased

    def allowed(players: Iterable[str]) -> bool:
        return not any(map(is_erased, players))

    record = step.record
    if record is not None:
        record = replace(record, rows=tuple(row for row in record.rows if allowed(row.key)))
    return replace(
        step,
        record=record,
        cases=[
            replace(case, alert=redaction.redacted(case.alert, is_erased))
            for case in step.cases
            if allowed(case.alert.mentions())
        ],
        publications=[
            redaction.redacted_publication(each, is_erased)
            for each in step.publications
            if allowed(each.mentions)
        ],
    )
