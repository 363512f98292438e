"""Brings a `Knowledge` up to date with the database."""

from sqlalchemy import Connection, and_, bindparam, select

from sidecar.knowledge import Knowledge
from sidecar.store import cases, schema
from sidecar.store.folding import Ledgers
from sidecar.store.schema import counter, matches, models, rows, states, tombstones

_COUNTER = select(counter.c.stamp, counter.c.last_removal)
_PLACES = select(states.c.ledger, states.c.scope, states.c.player, states.c.other)
_STATES = _PLACES.add_columns(states.c.data).where(states.c.stamp > bindparam("seen"))
# An index on the states' stamps would double the pages that a commit writes, so the new rows point the way.
_STATES_OF_NEW_ROWS = (
    _PLACES.add_columns(states.c.data)
    .join(
        rows,
        and_(*(rows.c[name] == states.c[name] for name in ("player", "other", "ledger", "scope", "stamp"))),
    )
    .where(rows.c.stamp > bindparam("seen"))
)
_MATCHES = select(matches.c.key).where(matches.c.stamp > bindparam("seen"))
_MODELS = select(models.c.name, models.c.data).where(models.c.stamp > bindparam("seen"))
_TOMBSTONES = select(tombstones.c.digest, tombstones.c.erased_at).where(
    tombstones.c.stamp > bindparam("seen")
)


def catch_up(connection: Connection, ledgers: Ledgers, knowledge: Knowledge, seen: int) -> int:
    """Applies every change stamped after `seen`, and returns the newest stamp."""
    stamp, last_removal = map(int, connection.execute(_COUNTER).one())
    if stamp == seen:
        return stamp
    since = {"seen": seen}
    if last_removal > seen:
        if seen:
            _drop_removed(connection, knowledge)
        knowledge.tombstones.update((digest, at) for digest, at in connection.execute(_TOMBSTONES, since))
    changed = _STATES_OF_NEW_ROWS if seen and last_removal <= seen else _STATES
    for batch in connection.execute(changed, since).partitions(1000):
        for name, scope, player, other, data in batch:
            if ledger := ledgers.by_name.get(name):
                knowledge.book(ledger, scope).put((player, other), ledgers.read_state[name](data))
    knowledge.learned.update(connection.scalars(_MATCHES, since))
    knowledge.cases.update((case.alert.case, case) for case in cases.since(connection, seen))
    knowledge.models.update((name, data) for name, data in connection.execute(_MODELS, since))
    return stamp


def _drop_removed(connection: Connection, knowledge: Knowledge) -> None:
    """Compares keys, because a list of what was deleted would itself name the erased."""
    missing = {name: set(book.states) for name, book in knowledge.books.items()}
    for name, scope, player, other in connection.execute(_PLACES):
        if keys := missing.get((name, scope)):
            keys.discard((player, other))
    for name, keys in missing.items():
        for key in keys:
            knowledge.books[name].put(key, None)
    for case in knowledge.cases.keys() - set(connection.scalars(select(schema.cases.c.id))):
        del knowledge.cases[case]
