"""Unlearns a match that was cut short, so that a longer copy meets the store as the first one did."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from msgspec.msgpack import decode
from sqlalchemy import Connection, delete, select, update

from sidecar.match.aggregates import ACCOUNTS
from sidecar.messages import Alert, Publication, Skill, to_publication, topic_of
from sidecar.records import Case, MatchHeader
from sidecar.store import cases, copies, merges, notices, outbox, schema, snapshot
from sidecar.store.aggregates import Aggregates, pack
from sidecar.store.database import note_removal, take_stamps
from sidecar.store.schema import audit, cut_cases, fingerprints, matches, retained, rows

if TYPE_CHECKING:  # importing the pipeline would load every analysis
    from sidecar.pipeline.step import Step


def prepare(connection: Connection, step: "Step", *, sent: bool) -> None:
    """Keeps what a cut match did to the cases. Call it once they are saved."""
    if not (step.record and step.cases_before):
        return
    stored = select(schema.cases.c.id, schema.cases.c.revision)
    for case, revision in connection.execute(stored.where(schema.cases.c.id.in_(step.cases_before))).all():
        before = step.cases_before[case]
        alert = before and pack(before.alert.model_dump(by_alias=True))
        value = (case, step.record.header.key, revision, sent, before and before.provisional_in, alert)
        connection.execute(delete(cut_cases).where(cut_cases.c.case_id == case))
        connection.execute(cut_cases.insert().values(value))


def withdraw(connection: Connection, aggregates: Aggregates, key: str) -> None:
    """Does nothing if another process has completed the match meanwhile."""
    match = copies.fingerprint_of(connection, key)
    if match is None or match.cut is None:
        return
    learned, data = connection.execute(select(matches.c.stamp, matches.c.header).filter_by(key=key)).one()
    header = decode(data, type=MatchHeader)
    (stamp,) = take_stamps(connection)
    note_removal(connection, stamp)
    players = set(connection.scalars(select(rows.c.player).where(rows.c.stamp == learned)))
    connection.execute(delete(rows).where(rows.c.stamp == learned))
    for table in (matches, fingerprints):
        connection.execute(delete(table).where(table.c.key == key))
    aggregates.rebuild(connection, players, stamp)
    _restore_cases(connection, key, header.match, stamp)
    _restore_ratings(connection, aggregates, header, players)


def drop_provisional(connection: Connection, match: str) -> None:
    """For a second copy that was recognised only at its end: these cases counted its evidence twice."""
    table = schema.cases
    noted = select(audit.c.case_id).where(audit.c.case_id.is_not(None))
    unseen = delete(table).where(table.c.provisional_in == match, table.c.id.not_in(noted))
    if connection.execute(unseen).rowcount:
        note_removal(connection, take_stamps(connection)[0])
        notices.erase_orphans(connection)


def _restore_cases(connection: Connection, key: str, match: str, stamp: int) -> None:
    """A case that has been revised since stands. One that people have seen is for the match to settle."""
    table = schema.cases
    untouched = (
        select(cut_cases)
        .join(table, (table.c.id == cut_cases.c.case_id) & (table.c.revision == cut_cases.c.revision))
        .where(cut_cases.c.key == key)
    )
    for each in connection.execute(untouched).all():
        noted = connection.scalar(select(audit.c.stamp).where(audit.c.case_id == each.case_id).limit(1))
        if each.alert is None and (each.sent or noted):
            reopen = update(table).values(provisional_in=match, stamp=stamp)
            connection.execute(reopen.where(table.c.id == each.case_id))
        elif not each.sent:
            connection.execute(delete(table).where(table.c.id == each.case_id))
            if each.alert is not None:
                before = Case(Alert.model_validate(decode(each.alert)), each.provisional_in)
                cases.save(connection, [before], stamp)
    connection.execute(delete(cut_cases).where(cut_cases.c.key == key))
    notices.erase_orphans(connection)


def _restore_ratings(
    connection: Connection, aggregates: Aggregates, header: MatchHeader, players: Collection[str]
) -> None:
    """The longer copy may be read under another server's name, or turn out to be void."""
    from sidecar.analysis.skill import mode_kind
    from sidecar.pipeline.estimates import settled_skill

    merged = merges.merged(connection)
    people = {merged.get(player, player) for player in players}
    topics = {topic_of(header.server, f"{Skill.channel}/{person}"): person for person in people}
    state_cache, restored = snapshot.excerpt(connection, aggregates, people), []
    kept = select(retained.c.topic).where(retained.c.server == header.server, retained.c.topic.in_(topics))
    for topic in sorted(connection.scalars(kept)):
        if state_cache.table(ACCOUNTS).get(topics[topic]):
            skill = settled_skill(state_cache, topics[topic], header.game, mode_kind(header))
            restored.append(to_publication(skill, header.server, retain=True, durable=True))
        else:
            restored.append(Publication(topic, "", retain=True, durable=True))
    outbox.keep_retained(connection, header.server, restored)
