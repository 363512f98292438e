"""The store: what is known about players, and the messages that wait to go out."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, bindparam, func, select

from sidecar.errors import SidecarError
from sidecar.ids import player_id
from sidecar.messages import Publication
from sidecar.records import Aggregate, Fitted, MatchRecord
from sidecar.settings import DatabaseUrl, RetentionSettings, State
from sidecar.state import StateCache
from sidecar.store import (
    cases,
    conflicts,
    copies,
    decisions,
    erasure,
    export,
    merges,
    outbox,
    relearning,
    retention,
    snapshot,
    withdrawal,
)
from sidecar.store.admin import AdminRepository
from sidecar.store.aggregates import Aggregates, Draft
from sidecar.store.bulk import upsert
from sidecar.store.database import Database, take_stamps
from sidecar.store.fitted import put_unless_outdated
from sidecar.store.notices import Notices
from sidecar.store.schema import audit, counter, matches, scrubs, servers
from sidecar.store.sqlite import StoreUnavailable

if TYPE_CHECKING:  # importing the pipeline would load every analysis
    from sidecar.pipeline.step import Step

# All that a commit has to know first, in one round trip.
_SITUATION = select(
    counter.c.last_removal,
    select(func.max(audit.c.stamp)).scalar_subquery().label("last_decision"),
    select(servers.c.stamp)
    .where(servers.c.name == bindparam("server"))
    .scalar_subquery()
    .label("last_commit"),
    select(matches.c.stamp).where(matches.c.key == bindparam("key")).scalar_subquery().label("learned"),
)


class Store:
    """Each method is one transaction. Several threads may share a store, and several processes its state."""

    def __init__(self, state: State, aggregates: Iterable[Aggregate[Any, Any]]) -> None:
        self._aggregates = Aggregates(aggregates)
        self._database = Database(state)
        self._is_remote = isinstance(state, DatabaseUrl)
        self.notices = Notices(self._database)
        self._seen: WeakKeyDictionary[StateCache, int] = WeakKeyDictionary()
        self._last_refresh = 0
        self._first_tried: dict[str, int] = {}
        """For each server whose commit has failed, the refresh that its step was made from."""
        self._in_doubt: dict[str, tuple[Step, int]] = {}
        """For each server whose commit failed at its very end, the step and its stamp."""
        self._merged: dict[str, str] = {}
        self._merged_at = -1
        """Merges change only with a decision or a removal. This is the last before they were read."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def id(self) -> str:
        """Random, and the same for as long as the store lasts."""
        with self._database.reading() as connection:
            return str(connection.scalar(select(counter.c.store_id)))

    def claim(self, servers: Collection[str]) -> None:
        """Keeps every other daemon from claiming these servers until this store closes. Raises if one has."""
        if self._is_remote:
            self._database.claim(servers)
            with self._database.writing() as connection:  # so that `forget` knows of these journals
                upsert(connection, scrubs, [(server, 0) for server in servers], where="FALSE")

    def stop_waiting_for_locks(self) -> None:
        """For a daemon, which has other work and tries again: a write soon gives up on a locked database."""
        self._database.stop_waiting_for_locks()

    def load(self) -> StateCache:
        state_cache = StateCache()
        self.refresh(state_cache)
        return state_cache

    def refresh(self, state_cache: StateCache) -> None:
        """Brings in what any process has changed. No other thread may read the knowledge meanwhile."""
        if (seen := self._database.ask(snapshot.newest_stamp)) == self._seen.get(state_cache):
            self._last_refresh = seen
            return
        with self._database.reading() as connection:
            seen = snapshot.catch_up(
                connection, self._aggregates, state_cache, self._seen.get(state_cache, 0)
            )
            self._seen[state_cache] = self._last_refresh = seen

    def commit(self, step: "Step", *, server: str, send: bool) -> bool:
        """Stores a step whole. If its match is already learned, returns False, and at most sets `relearned`.

        Anyone erased since the last refresh is left out, so do not refresh between making a step and the
        first try at this. Between retries it is safe. A retry with the same step stores it only once.
        """
        if not step.is_lasting:
            return True
        stored = self._commit(
            step, server, send, seen=self._first_tried.setdefault(server, self._last_refresh)
        )
        self._first_tried.pop(server, None)
        self._in_doubt.pop(server, None)
        return stored

    def _commit(self, step: "Step", server: str, send: bool, *, seen: int) -> bool:
        given, record = step, step.record
        key = record and record.header.key
        draft: Draft = {}
        if record and self._is_remote:  # a whole fleet waits for the lock
            draft = self._database.ask(
                lambda connection: self._aggregates.draft(connection, record, self._merged, {})
            )
        with self._database.writing() as connection:
            for cut in step.withdrawn:
                withdrawal.withdraw(connection, self._aggregates, cut)
            if step.review:
                given.relearned = self._relearn(connection, step.review)
            found = connection.execute(_SITUATION, {"server": server, "key": key}).one()
            tried, tried_at = self._in_doubt.get(server, (None, 0))
            if tried is given and tried_at == found.last_commit:  # only the database's answer was lost
                return True
            if record:
                if (new := self._if_new(connection, record, server, key_taken=bool(found.learned))) is None:
                    given.relearned = self._relearn(connection, record)
                    if not send:
                        withdrawal.drop_provisional(connection, record.header.match)
                    return False
                step = replace(step, record=new)
            (stamp,) = take_stamps(connection)
            last_ruling = max(found.last_removal, found.last_decision or 0)
            if last_ruling != self._merged_at:
                self._merged, self._merged_at = merges.merged(connection), last_ruling
            if last_ruling > seen:
                step = erasure.without_erased(connection, step, seen)
                step = decisions.without_overruled(connection, step, seen, self._merged)
            upsert(connection, servers, [(server, stamp)])
            if step.record is not None:
                self._aggregates.fold(connection, step.record, stamp, self._merged, draft)
                copies.save(connection, step.record, stamp)
            step = conflicts.rebased(connection, self._aggregates, step, seen, stamp)
            cases.save(connection, step.cases, stamp)
            withdrawal.prepare(connection, step, sent=send)
            durable = [each for each in step.publications if each.durable]
            outbox.keep_retained(connection, server, durable)
            if send:
                outbox.enqueue(connection, server, durable)
                self.notices.queue(connection, server, step.cases, stamp)
            self._in_doubt[server] = given, stamp
        return True

    def _if_new(
        self, connection: Connection, record: MatchRecord, server: str, *, key_taken: bool
    ) -> MatchRecord | None:
        """The record to store, if the store has no copy as good. A key is taken after the last refresh."""
        ours, key = record.fingerprint, record.header.key
        if not key_taken:
            known = ours and (copies.has_longer_copy(connection, ours) or copies.adopt(connection, record))
            return None if known else record
        if ours is None or (theirs := copies.fingerprint_of(connection, key)) is None:
            return None
        if theirs.is_outgrown_by(ours, ended=True):
            withdrawal.withdraw(connection, self._aggregates, key)
            return record
        return None if ours.may_share_log(theirs) else copies.under_own_key(record, server)

    def _relearn(self, connection: Connection, record: MatchRecord) -> bool:
        learned = connection.scalar(select(matches.c.stamp).where(matches.c.key == record.header.key))
        return learned is not None and relearning.relearn(connection, self._aggregates, record, learned)

    @contextmanager
    def admin(self, *, writing: bool = False) -> Iterator[AdminRepository]:
        """One transaction for an admin's question or decision. Call nothing else on the store within it."""
        with self._database.writing() if writing else self._database.reading() as connection:
            yield AdminRepository(connection, self._aggregates)

    def pending(self, server: str, limit: int) -> list[tuple[int, Publication]]:
        """The oldest messages in the outbox, each with the id by which to acknowledge it."""
        return self._database.ask(lambda connection: outbox.pending(connection, server, limit))

    def acknowledge(self, ids: Sequence[int]) -> None:
        if not ids:
            return
        with self._database.writing() as connection:
            cleared = outbox.acknowledge(connection, ids)
        if cleared:
            self._database.empty_log()  # the topic may be the last trace of an erased player's id
        else:
            self._database.settle_log()  # now that nobody waits, rather than within a later match's commit

    def outbox_depths(self, servers: Collection[str]) -> dict[str, int]:
        """How many messages wait, for those of the servers that have any. It takes one query."""
        return self._database.ask(lambda connection: outbox.depths(connection, servers))

    def retained(self, server: str, limit: int) -> list[Publication]:
        """The most recently updated retained messages, oldest first."""
        with self._database.reading() as connection:
            return outbox.latest_retained(connection, server, limit)

    def put_fitted(self, fitted: Sequence[Fitted], source: StateCache) -> bool:
        """Stores none, and returns False, if `source` has missed an erasure or a newer one of these."""
        with self._database.writing() as connection:
            return put_unless_outdated(connection, fitted, self._seen.get(source, 0))

    def export(self, player: str) -> dict[str, Any]:
        if not (players := _players([player])):
            raise SidecarError(f"{player!r} is no id, GUID or SteamID")
        with self._database.reading() as connection:
            return export.export(connection, players.pop())

    def expire(self, settings: RetentionSettings, now: float) -> int:
        """Removes some of the accounts that are past their time, and returns how many. Call until 0."""
        with self._database.reading() as connection:
            if not retention.overdue(connection, settings, now):
                return 0
        with self._database.writing() as connection:
            players = retention.overdue(connection, settings, now)
            erasure.remove(connection, players)
        self._database.empty_log()
        return len(players)

    def opt_in(self, ids: Iterable[str]) -> int:
        """Returns how many of them had opted out."""
        with self._database.writing() as connection:
            return erasure.opt_in(connection, _players(ids))

    def note_scrubbed(self, server: str, state_cache: StateCache, rated: Iterable[str]) -> None:
        """The server's journal heeds this knowledge. `rated` are erased players whose rating it had sent."""
        with self._database.writing() as connection:
            upsert(connection, scrubs, [(server, self._seen.get(state_cache, 0))])
            outbox.enqueue(connection, server, [erasure.skill_clearing(server, each) for each in rated])

    def is_scrubbed(self, server: str) -> bool:
        with self._database.reading() as connection:
            return erasure.is_scrubbed(connection, server)

    def unscrubbed_anywhere(self) -> list[str]:
        """The same for every journal that may be on another machine. Beside a SQLite file, none is."""
        return self._database.ask(erasure.unscrubbed) if self._is_remote else []

    def forget(
        self, ids: Iterable[str], *, even_watched: bool = False, opt_out: bool = False, by: str = ""
    ) -> erasure.Erasure:
        """Erases players, given by id, GUID or SteamID, with every account merged with theirs."""
        if not (players := _players(ids)):
            return erasure.Erasure()
        with self._database.writing() as connection:
            erased = erasure.erase(connection, players, even_watched=even_watched, opt_out=opt_out)
            if erased.found or opt_out:
                AdminRepository(connection, self._aggregates).record("forget", [], None, "", by)
        try:
            self._database.rewrite()
            if not self._database.empty_log():
                raise StoreUnavailable(f"another program is reading {self._database.name}")
        except StoreUnavailable as error:
            raise StoreUnavailable(
                f"the players are deleted but not yet overwritten, so forget them again later: {error}"
            ) from error
        return replace(erased, overwritten=not self._is_remote)


def _players(ids: Iterable[str]) -> set[str]:
    """Drops what is no id: an empty string would match every key about one player, and `#` is no topic."""
    return {player for player in map(player_id, ids) if player.replace("-", "").isalnum()}
