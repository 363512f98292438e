"""Reads what admins have decided: merges, watches, allowed pairs, verdicts and erasures."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, bindparam, select

from sidecar.state import Watch
from sidecar.store.schema import allowances, audit, merges, tombstones, watches

WATCHES = select(watches.c.player, watches.c.reason, watches.c.note).order_by(watches.c.stamp)
ALLOWANCES = select(allowances.c.player, allowances.c.other)
_LINKS = select(merges.c.player, merges.c.other).order_by(merges.c.stamp)
_DECIDED = select(audit.c.case_id).where(audit.c.stamp > bindparam("seen"), audit.c.action != "note")
_ERASED = select(tombstones.c.digest, tombstones.c.erased_at).where(tombstones.c.stamp > bindparam("seen"))


def merged_accounts(connection: Connection) -> dict[str, str]:
    """Maps each merged account to the id that it counts as.

    A match's rows stay with the account that played it, so a merge can be undone.
    """
    parents: dict[str, str] = {}

    def root(player: str) -> str:
        while player in parents:
            player = parents[player]
        return player

    for player, other in connection.execute(_LINKS):
        if root(player) != root(other):
            parents[root(player)] = root(other)
    return {player: root(player) for player in parents}


def accounts_of(merged: Mapping[str, str], players: Collection[str]) -> set[str]:
    """Returns these ids, and every id that is merged with one of them."""
    people = {merged.get(player, player) for player in players}
    return people | {account for account, person in merged.items() if person in people}


def watched(connection: Connection, merged: Mapping[str, str]) -> dict[str, Watch]:
    """Returns each person's watch. Among their accounts a ban outranks a watch, and then the latest wins."""
    found = sorted(connection.execute(WATCHES), key=lambda row: row.reason == "banned")
    return {merged.get(player, player): Watch(reason, note) for player, reason, note in found}


def allowed(connection: Connection, merged: Mapping[str, str]) -> set[frozenset[str]]:
    """Returns the allowed pairs of people. Two accounts that are now one person are no pair."""
    pairs = (frozenset(merged.get(each, each) for each in pair) for pair in connection.execute(ALLOWANCES))
    return {pair for pair in pairs if len(pair) == 2}


def decided_since(connection: Connection, seen: int) -> set[str]:
    """Returns the case of each decision after the stamp `seen`, and "" for one that is about no case."""
    return {case or "" for case in connection.scalars(_DECIDED, {"seen": seen})}


def erased_since(connection: Connection, seen: int) -> dict[str, float]:
    """Returns the time of each erasure after the stamp `seen`, by tombstone."""
    return {row.digest: row.erased_at for row in connection.execute(_ERASED, {"seen": seen})}
