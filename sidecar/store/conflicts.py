"""Fits a step to what other daemons stored while it was being made, so that no revision is used twice."""

from dataclasses import replace
from typing import TYPE_CHECKING

from sqlalchemy import Connection, bindparam, select

from sidecar.messages import Alert, Publication, Skill, to_publication
from sidecar.records import Case
from sidecar.store import cases, merges, snapshot
from sidecar.store.aggregates import Aggregates
from sidecar.store.schema import rows

if TYPE_CHECKING:  # importing the pipeline would load every analysis
    from sidecar.pipeline.step import Step

_PLAYED_BETWEEN = (
    select(rows.c.player)
    .where(rows.c.stamp > bindparam("seen"), rows.c.stamp < bindparam("stamp"), rows.c.other == "")
    .distinct()
)


def rebased(connection: Connection, aggregates: Aggregates, step: "Step", seen: int, stamp: int) -> "Step":
    """The step was made from the store at `seen`. Its match is stored at `stamp`; its cases not yet."""
    if stamp == seen + 1:
        return step
    return _with_true_ratings(connection, aggregates, _with_later_cases(connection, step, seen), seen, stamp)


def _with_later_cases(connection: Connection, step: "Step", seen: int) -> "Step":
    stored = {case.alert.case: case for case in cases.since(connection, seen)} if step.cases else {}
    outcomes = {
        case.alert.case: _after(stored[case.alert.case], case)
        for case in step.cases
        if case.alert.case in stored
    }
    if not outcomes:
        return step
    publications = []
    for publication in step.publications:
        message = publication.message
        if not (isinstance(message, Alert) and message.case in outcomes):
            publications.append(publication)
        elif case := outcomes[message.case]:
            publications.append(_saying(publication, case.alert))
    kept = (outcomes.get(case.alert.case, case) for case in step.cases)
    return replace(step, cases=[case for case in kept if case], publications=publications)


def _after(theirs: Case, ours: Case) -> Case | None:
    """What this daemon would have said, had it known of the other's revision. None is nothing."""
    state = theirs.alert.state
    if state == "dismissed" or ours.alert.state == "retracted":  # it would take back another's finding
        return None
    if ours.alert.matches_since:  # it would put older evidence in place of theirs
        return None
    if ours.provisional_in and state != "retracted":  # in mid-match a case is only opened
        return None
    changes = {"revision": theirs.alert.revision + 1, "state": "open" if state == "retracted" else state}
    return replace(ours, alert=ours.alert.model_copy(update=changes))


def _with_true_ratings(
    connection: Connection, aggregates: Aggregates, step: "Step", seen: int, stamp: int
) -> "Step":
    """Someone who has meanwhile finished a match elsewhere is given the rating that holds both."""
    rated = {
        each.message.player.id
        for each in step.publications
        if each.durable and isinstance(each.message, Skill)
    }
    if not rated or not (played := set(connection.scalars(_PLAYED_BETWEEN, {"seen": seen, "stamp": stamp}))):
        return step
    merged = merges.merged(connection)
    if not (overtaken := rated & {merged.get(player, player) for player in played}):
        return step
    from sidecar.pipeline.estimates import settled_skill

    state_cache = snapshot.excerpt(connection, aggregates, overtaken)

    def restated(publication: Publication) -> Publication:
        said = publication.message
        if not (publication.durable and isinstance(said, Skill) and said.player.id in overtaken):
            return publication
        skill = settled_skill(state_cache, said.player.id, said.game, said.mode_kind)
        skill.player, skill.match, skill.t = said.player, said.match, said.t
        skill.revision = max(skill.revision, said.revision)
        return _saying(publication, skill)

    return replace(step, publications=[restated(each) for each in step.publications])


def _saying(publication: Publication, message: Alert | Skill) -> Publication:
    assert publication.message is not None
    return to_publication(
        message, publication.message.server, retain=publication.retain, durable=publication.durable
    )
