"""Gives each log its turn, and passes the news on to the broker."""

import asyncio
import time
from collections import deque
from collections.abc import Collection, Mapping
from contextlib import suppress

import structlog

from sidecar.daemon.errors import Troubles
from sidecar.daemon.health import HealthChecks
from sidecar.daemon.ingest import TURN_S, LogIngester, PollResult
from sidecar.daemon.worker import Worker
from sidecar.errors import SidecarError
from sidecar.messages import Health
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


async def follow(
    scheduler: "Scheduler", links: dict[str, MqttSession], worker: Worker, stop: asyncio.Event
) -> None:
    for link in links.values():
        link.outages = scheduler.outages
    idle_s = min(max(SHORTEST_IDLE_S, IDLE_S_PER_LOG * len(links)), LONGEST_IDLE_S)

    def poll_until_news() -> dict[str, PollResult]:
        """Quiet rounds stay on the worker, since waking the event loop costs more than they do."""
        deadline = time.monotonic() + LONGEST_QUIET_S
        while True:
            everything = scheduler.poll()
            if scheduler.ended or not all(news.is_quiet for news in everything.values()):
                return everything
            if scheduler.busy or stop.is_set() or time.monotonic() >= deadline or not worker.rest(idle_s):
                return {}

    async with asyncio.TaskGroup() as group:
        connections = [group.create_task(link.run()) for link in links.values()]
        last = False
        while not last and not scheduler.ended:
            last = stop.is_set()  # one more round, for what a feed has received
            everything = await worker.run(poll_until_news)
            for server, news in everything.items():
                if news.estimates:
                    links[server].offer(news.estimates)
                if news.health:
                    links[server].set_health(news.health)
                if news.outbox:
                    links[server].wake()
            # Without news it has rested already, or has given way to other work.
            if (everything and not scheduler.busy) or any(news.send_first for news in everything.values()):
                await asyncio.sleep(idle_s)
        await asyncio.gather(*(link.close(DRAIN_S) for link in links.values()))
        for connection in connections:
            connection.cancel()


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
        self._troubles = Troubles(self.outages)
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
        everything = self._take_turns()
        for server in waiting:
            everything.setdefault(server, PollResult()).outbox = True
        for server, health in self._health.changes(time.monotonic(), self._troubles.causes()).items():
            everything.setdefault(server, PollResult()).health = health
        self.polled_at = time.monotonic()
        return everything

    def _with_messages_waiting(self) -> Collection[str]:
        """Other processes write to the outbox too. One query looks for all the servers."""
        servers = [ingester.server for ingester in self._ingesters]
        try:
            return self._store.outbox_depths(servers)
        except SidecarError:  # their links meet the same trouble, and say so
            return servers

    def _take_turns(self) -> dict[str, PollResult]:
        everything = {ingester.server: self._turn(ingester) for ingester in self._keeping_up}
        fell_behind = [ingester for ingester in self._keeping_up if everything[ingester.server].busy]
        self._keeping_up = [ingester for ingester in self._keeping_up if not everything[ingester.server].busy]
        deadline = time.monotonic() + TURN_S
        for _ in range(len(self._behind)):
            ingester = self._behind.popleft()
            everything[ingester.server] = news = self._turn(ingester)
            (self._behind if news.busy else self._keeping_up).append(ingester)
            if time.monotonic() >= deadline:
                break
        self._behind.extendleft(fell_behind)  # most need only a moment more, for the end of a match
        return everything

    def _turn(self, ingester: LogIngester) -> PollResult:
        now = time.monotonic()
        if self._troubles.is_resting(ingester.server, now):
            return PollResult()
        try:
            news = ingester.poll()
        except Exception as error:
            self._troubles.failed(ingester.server, error, time.monotonic())
            return PollResult()
        self._troubles.worked(ingester.server, now)
        return news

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
