"""Which accounts are one person. Rows stay with the account that played, so a merge can be undone."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, select

from sidecar.store.schema import merges

_LINKS = select(merges.c.player, merges.c.other).order_by(merges.c.stamp)


def merged(connection: Connection) -> dict[str, str]:
    """For each merged account, the id that it counts as. A link within one person changes nothing."""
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
    """These ids, and every id that is merged with one of them."""
    people = {merged.get(player, player) for player in players}
    return people | {account for account, person in merged.items() if person in people}
