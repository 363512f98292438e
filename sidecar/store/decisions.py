"""What admins have decided: watches, allowances and the audit trail, and their hold over later steps."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from sqlalchemy import Connection, bindparam, delete, select

from sidecar.messages import Alert, Publication, Skill
from sidecar.state import Watch
from sidecar.store.aggregates import about
from sidecar.store.schema import allowances, audit, join_mentions, merges, watches

if TYPE_CHECKING:  # importing the pipeline would load every analysis
    from sidecar.pipeline.step import Step

_WATCHES = select(watches.c.player, watches.c.reason, watches.c.note).order_by(watches.c.stamp)
ALLOWANCES = select(allowances.c.player, allowances.c.other)
_SINCE = select(audit.c.action, audit.c.case_id).where(audit.c.stamp > bindparam("seen"))


def any_since(connection: Connection, seen: int) -> bool:
    return connection.execute(_SINCE, {"seen": seen}).first() is not None


def watched(connection: Connection, merged: Mapping[str, str]) -> dict[str, Watch]:
    """By person. Among their accounts a ban outranks a watch, and then the latest counts."""
    found = sorted(connection.execute(_WATCHES), key=lambda row: row.reason == "banned")
    return {merged.get(player, player): Watch(reason, note) for player, reason, note in found}


def allowed(connection: Connection, merged: Mapping[str, str]) -> set[frozenset[str]]:
    """By person. Two accounts that are now one person are no pair."""
    pairs = (frozenset(merged.get(each, each) for each in pair) for pair in connection.execute(ALLOWANCES))
    return {pair for pair in pairs if len(pair) == 2}


def without_overruled(connection: Connection, step: "Step", seen: int, merged: Mapping[str, str]) -> "Step":
    """Leaves out what goes against a decision made after `seen`, which the pipeline could not know."""
    decided = {case for action, case in connection.execute(_SINCE, {"seen": seen}) if action != "note"}
    if not decided:
        return step

    def stands(publication: Publication) -> bool:
        message = publication.message
        if isinstance(message, Alert):
            return message.case not in decided
        return not (isinstance(message, Skill) and message.player.id in merged)

    return replace(
        step,
        cases=[case for case in step.cases if case.alert.case not in decided],
        publications=[each for each in step.publications if stands(each)],
    )


def erase(connection: Connection, players: Collection[str]) -> set[str]:
    """Deletes their watches, merges, allowances, notes and audit entries, and returns those who had any.

    Give every account of a person (`merges.accounts_of`), since their states are folded together.
    """
    found = set(connection.scalars(select(watches.c.player).where(watches.c.player.in_(players))))
    connection.execute(delete(watches).where(watches.c.player.in_(players)))
    connection.execute(delete(merges).where(about(merges, players)))
    theirs = about(allowances, players)
    found.update(player for pair in connection.execute(ALLOWANCES.where(theirs)) for player in pair)
    connection.execute(delete(allowances).where(theirs))
    for player in players:
        mentioned = audit.c.mentions.contains(join_mentions([player]), autoescape=True)
        if connection.execute(delete(audit).where(mentioned)).rowcount:
            found.add(player)
    return found
