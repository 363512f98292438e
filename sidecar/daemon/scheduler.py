"""Gives each log its turn on the worker thread, and passes the results on to the broker."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Self, TypeVar

import structlog

from sidecar.daemon.errors import RetrySchedule
from sidecar.daemon.ingest import TURN_S, LogIngester, PollResult
from sidecar.errors import SidecarError
from sidecar.messages import Health, Publication, to_publication
from sidecar.mqtt import MqttSession
from sidecar.privacy.retention import expire_players
from sidecar.retry import Outages
from sidecar.settings import RetentionSettings
from sidecar.state import StateCache
from sidecar.store import Store, StoreUnavailable

SHORTEST_IDLE_S, LONGEST_IDLE_S = 0.015, 0.05
IDLE_S_PER_LOG = 0.0005
"""A round costs more with every log, so with many they come less often."""
LONGEST_QUIET_S = 0.5
REFRESH_S = 1.0
DRAIN_S = 2.0
EXPIRY_S = 3600.0
EXPIRY_RETRY_S = 60.0
HEALTH_CHECK_S = 1.0

T = TypeVar("T")


class Worker:
    """The one thread that touches the state cache and the store, so that the event loop waits for neither."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="pipeline")
        self._callers = 0
        self._called = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown(cancel_futures=True)

    async def run(self, work: Callable[[], T]) -> T:
        self._callers += 1
        self._called.set()
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        finally:
            self._callers -= 1

    def rest(self, seconds: float) -> bool:
        """A pause within some work. It ends early, with False, as soon as other work waits."""
        self._called.clear()
        return self._callers <= 1 and not self._called.wait(seconds)


class HealthChecks:
    """Decides when a server's health is worth publishing."""

    def __init__(self, ingesters: Sequence[LogIngester], store_id: str) -> None:
        self._ingesters, self._store_id = ingesters, store_id
        self.latest: Mapping[str, Health] = {}
        """By server. It is replaced and never changed, so any thread may read it."""
        self._due = 0.0

    def changes(self, now: float, troubles: Mapping[str, str]) -> dict[str, Publication]:
        """By server. It looks once a second, however often it is called."""
        if now < self._due:
            return {}
        self._due = now + HEALTH_CHECK_S
        changed, latest = {}, {}
        for ingester in self._ingesters:
            server = ingester.server
            latest[server] = health = ingester.health(now, troubles.get(server))
            if health != self.latest.get(server):
                message = health.model_copy(update={"store": self._store_id})
                changed[server] = to_publication(message, server, retain=True)
        self.latest = latest
        return changed


class Scheduler:
    """Each round, every log that keeps up has a turn, and those that are behind share one more.

    So a round is short however many are behind, and requests, which wait for its end, are answered soon.
    Trouble with one log is retried without holding up the others.
    """

    def __init__(
        self,
        ingesters: list[LogIngester],
        store: Store,
        state_cache: StateCache,
        retention: RetentionSettings,
    ) -> None:
        """Raises if none of the logs can be opened."""
        unopened = [ingester.unopened for ingester in ingesters if ingester.unopened]
        if unopened and len(unopened) == len(ingesters):
            raise unopened[0]
        self.outages = Outages()
        self.polled_at = time.monotonic()
        """When the last round ended."""
        self._retention, self._expiry_due = retention, 0.0
        self._ingesters, self._store, self._state_cache = ingesters, store, state_cache
        self._keeping_up: list[LogIngester] = []
        self._behind = deque(ingesters)
        self._refresh_due = 0.0
        self._health = HealthChecks(ingesters, store.id())
        self._retries = RetrySchedule(self.outages)
        store.stop_waiting_for_locks()

    @property
    def ended(self) -> bool:
        return all(ingester.ended for ingester in self._ingesters)

    @property
    def busy(self) -> bool:
        """The next round has work waiting."""
        return bool(self._behind)

    @property
    def health(self) -> Mapping[str, Health]:
        """The latest, by server. Any thread may read it."""
        return self._health.latest

    def poll(self) -> dict[str, PollResult]:
        now = time.monotonic()
        if now >= self._expiry_due:
            self._expire()
        waiting: Collection[str] = ()
        if now >= self._refresh_due:  # another process may have erased someone, or fitted a model
            self._refresh_due = now + REFRESH_S
            with suppress(SidecarError):  # the next commit meets the same trouble, and says so
                self._store.refresh(self._state_cache)
            waiting = self._with_messages_waiting()
        results = self._take_turns()
        for server in waiting:
            results.setdefault(server, PollResult()).outbox = True
        for server, health in self._health.changes(time.monotonic(), self._retries.causes()).items():
            results.setdefault(server, PollResult()).health = health
        self.polled_at = time.monotonic()
        return results

    def _with_messages_waiting(self) -> Collection[str]:
        """Other processes write to the outbox too. One query looks for all the servers."""
        servers = [ingester.server for ingester in self._ingesters]
        try:
            return self._store.outbox_depths(servers)
        except SidecarError:  # their sessions meet the same trouble, and say so
            return servers

    def _take_turns(self) -> dict[str, PollResult]:
        results = {ingester.server: self._turn(ingester) for ingester in self._keeping_up}
        fell_behind = [ingester for ingester in self._keeping_up if results[ingester.server].busy]
        self._keeping_up = [ingester for ingester in self._keeping_up if not results[ingester.server].busy]
        deadline = time.monotonic() + TURN_S
        for _ in range(len(self._behind)):
            ingester = self._behind.popleft()
            results[ingester.server] = result = self._turn(ingester)
            (self._behind if result.busy else self._keeping_up).append(ingester)
            if time.monotonic() >= deadline:
                break
        self._behind.extendleft(fell_behind)  # most need only a moment more, for the end of a match
        return results

    def _turn(self, ingester: LogIngester) -> PollResult:
        now = time.monotonic()
        if self._retries.must_wait(ingester.server, now):
            return PollResult()
        try:
            result = ingester.poll()
        except Exception as error:
            self._retries.failed(ingester.server, error, time.monotonic())
            return PollResult()
        self._retries.worked(ingester.server, now)
        return result

    def _expire(self) -> None:
        """One batch, so that the logs get their turn before the next."""
        pause = EXPIRY_S
        try:
            if count := expire_players(self._store, self._retention, time.time()):
                structlog.get_logger().info("removed players past the retention period", accounts=count)
                pause, self._refresh_due = REFRESH_S, 0.0
        except StoreUnavailable:  # it passes, and whoever it holds up says so
            pause = EXPIRY_RETRY_S
        except SidecarError as error:
            structlog.get_logger().error(f"could not apply the retention period: {error}")
        self._expiry_due = time.monotonic() + pause


async def follow(
    scheduler: Scheduler, sessions: dict[str, MqttSession], worker: Worker, stop: asyncio.Event
) -> None:
    """Runs rounds until the logs end or `stop` is set, and hands their results to the sessions."""
    for session in sessions.values():
        session.outages = scheduler.outages
    idle_s = min(max(SHORTEST_IDLE_S, IDLE_S_PER_LOG * len(sessions)), LONGEST_IDLE_S)

    def poll_until_result() -> dict[str, PollResult]:
        """Quiet rounds stay on the worker, since waking the event loop costs more than they do."""
        deadline = time.monotonic() + LONGEST_QUIET_S
        while True:
            results = scheduler.poll()
            if scheduler.ended or not all(result.is_quiet for result in results.values()):
                return results
            if scheduler.busy or stop.is_set() or time.monotonic() >= deadline or not worker.rest(idle_s):
                return {}

    async with asyncio.TaskGroup() as group:
        connections = [group.create_task(session.run()) for session in sessions.values()]
        last = False
        while not last and not scheduler.ended:
            last = stop.is_set()  # one more round, for what a feed has received
            results = await worker.run(poll_until_result)
            for server, result in results.items():
                if result.estimates:
                    sessions[server].offer(result.estimates)
                if result.health:
                    sessions[server].set_health(result.health)
                if result.outbox:
                    sessions[server].wake()
            # Without a result it has rested already, or has given way to other work.
            if (results and not scheduler.busy) or any(result.send_first for result in results.values()):
                await asyncio.sleep(idle_s)
        await asyncio.gather(*(session.close(DRAIN_S) for session in sessions.values()))
        for connection in connections:
            connection.cancel()
