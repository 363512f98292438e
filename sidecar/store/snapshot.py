"""Brings a `StateCache` up to date with the database."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.msgpack import decode
from sqlalchemy import Connection, and_, bindparam, select, true

from sidecar.fingerprints import Fingerprint
from sidecar.state import StateCache
from sidecar.store import cases, decisions, schema
from sidecar.store.aggregates import Aggregates
from sidecar.store.schema import counter, fingerprints, matches, models, rows, states

_COUNTER = select(counter.c.stamp, counter.c.last_removal)
_STATE_IDS = select(states.c.ledger, states.c.scope, states.c.player, states.c.other)
_STATES = _STATE_IDS.add_columns(states.c.data).where(states.c.stamp > bindparam("seen"))
# An index on the states' stamps would double the pages that a commit writes, so the new rows point the way.
_STATES_OF_NEW_ROWS = (
    _STATE_IDS.add_columns(states.c.data)
    .join(
        rows,
        and_(*(rows.c[name] == states.c[name] for name in ("player", "other", "ledger", "scope", "stamp"))),
    )
    .where(rows.c.stamp > bindparam("seen"))
)
_NEW_KEYS = select(rows.c.player, rows.c.other).where(rows.c.stamp > bindparam("seen")).distinct()
_MATCHES = select(matches.c.key).where(matches.c.stamp > bindparam("seen"))
_LAST_MATCH = select(matches.c.key).order_by(matches.c.stamp.desc()).limit(1)
_LOADED = select(fingerprints.c.key).where(fingerprints.c.loaded == true())
_FINGERPRINTS = (
    _LOADED.add_columns(fingerprints.c.data)
    .where(fingerprints.c.stamp > bindparam("seen"))
    .order_by(fingerprints.c.stamp)
)
_MODELS = select(models.c.name, models.c.data).where(models.c.stamp > bindparam("seen"))


def newest_stamp(connection: Connection) -> int:
    return int(connection.execute(_COUNTER).one().stamp)


def catch_up(connection: Connection, aggregates: Aggregates, state_cache: StateCache, seen: int) -> int:
    """Applies every change stamped after `seen`, and returns the newest stamp."""
    stamp, last_removal = map(int, connection.execute(_COUNTER).one())
    if stamp == seen:
        return stamp
    since = {"seen": seen}
    if last_removal > seen:
        if seen:
            _drop_removed(connection, state_cache)
        if erased := decisions.erased_since(connection, seen):
            state_cache.tombstones = state_cache.tombstones | erased
    if last_removal > seen or decisions.decided_since(connection, seen):
        state_cache.merged = decisions.merged_accounts(connection)
        state_cache.watched = decisions.watched(connection, state_cache.merged)
        state_cache.allowed = decisions.allowed(connection, state_cache.merged)
    changed = _STATES_OF_NEW_ROWS if seen and last_removal <= seen else _STATES
    for batch in connection.execute(changed, since).partitions(1000):
        _put(aggregates, state_cache, batch)
    if changed is _STATES_OF_NEW_ROWS and state_cache.merged:
        for person in _folded_elsewhere(connection, state_cache.merged, seen):
            _put(aggregates, state_cache, connection.execute(_STATES.where(states.c.player == person), since))
    _catch_up_on_matches(connection, state_cache, seen, removals=last_removal > seen)
    state_cache.cases.update((case.alert.case, case) for case in cases.since(connection, seen))
    state_cache.models.update((name, data) for name, data in connection.execute(_MODELS, since))
    return stamp


def excerpt(connection: Connection, aggregates: Aggregates, players: Iterable[str]) -> StateCache:
    """Returns a state cache that holds only these players' own states, and none about a pair."""
    state_cache = StateCache()
    own = _STATES.where(states.c.player.in_(players), states.c.other == "")
    _put(aggregates, state_cache, connection.execute(own, {"seen": 0}))
    return state_cache


def _catch_up_on_matches(
    connection: Connection, state_cache: StateCache, seen: int, *, removals: bool
) -> None:
    learned, before = state_cache.learned, len(state_cache.learned)
    if removals and learned.fingerprints:  # only a cut match is ever withdrawn
        for key in learned.fingerprints.keys() - set(connection.scalars(_LOADED)):
            learned.discard(key)
    learned.update(connection.scalars(_MATCHES, {"seen": seen}))
    if removals or len(learned) != before:
        for key, data in connection.execute(_FINGERPRINTS, {"seen": seen}):
            learned.put(key, decode(data, type=Fingerprint))
        last = (
            learned.fingerprints.get(connection.scalar(_LAST_MATCH) or "") if learned.fingerprints else None
        )
        learned.ends_in_cut = bool(last and last.cut)


def _put(aggregates: Aggregates, state_cache: StateCache, found: Iterable[Sequence[Any]]) -> None:
    for name, scope, player, other, data in found:
        if aggregate := aggregates.by_name.get(name):
            state_cache.table(aggregate, scope).put((player, other), aggregates.read_state[name](data))


def _folded_elsewhere(connection: Connection, merged: Mapping[str, str], seen: int) -> set[str]:
    """Returns the people whose states took in new rows that are stored under a merged account."""
    keys = [key for key in connection.execute(_NEW_KEYS, {"seen": seen}) if not merged.keys().isdisjoint(key)]
    return {merged.get(player, player) for key in keys for player in key if player}


def _drop_removed(connection: Connection, state_cache: StateCache) -> None:
    """Compares keys, because a list of what was deleted would itself name the erased."""
    missing = {name: set(table.states) for name, table in state_cache.tables.items()}
    for name, scope, player, other in connection.execute(_STATE_IDS):
        if keys := missing.get((name, scope)):
            keys.discard((player, other))
    for name, keys in missing.items():
        for key in keys:
            state_cache.tables[name].put(key, None)
    for case in state_cache.cases.keys() - set(connection.scalars(select(schema.cases.c.id))):
        del state_cache.cases[case]
    for model in state_cache.models.keys() - set(connection.scalars(select(models.c.name))):
        del state_cache.models[model]
