"""Gives each log its turn, and passes the news on to the broker."""

import asyncio
import time
from contextlib import suppress

import structlog

from sidecar.bus import Link
from sidecar.daemon.health import HealthChecks
from sidecar.daemon.tracker import News, Tracker
from sidecar.daemon.worker import Worker
from sidecar.errors import SidecarError
from sidecar.knowledge import Knowledge
from sidecar.settings import RetentionSettings
from sidecar.store import Store

IDLE_S = 0.05
REFRESH_S = 1.0
RETRY_S = 2.0
DRAIN_S = 3.0
EXPIRY_S = 3600.0


async def follow(rounds: "Rounds", links: dict[str, Link], worker: Worker, stop: asyncio.Event) -> None:
    async with asyncio.TaskGroup() as group:
        connections = [group.create_task(link.run()) for link in links.values()]
        while not stop.is_set() and not rounds.ended:
            everything = await worker.run(rounds.poll)
            for server, news in everything.items():
                if news.estimates:
                    links[server].offer(news.estimates)
                if news.health:
                    links[server].set_health(news.health)
                if news.outbox:
                    links[server].wake()
            if not any(news.busy for news in everything.values()):
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), IDLE_S)
        await asyncio.gather(*(link.close(DRAIN_S) for link in links.values()))
        for connection in connections:
            connection.cancel()


class Rounds:
    """Gives each log a turn. Trouble with one is said once, and retried without holding up the others."""

    def __init__(
        self, trackers: list[Tracker], store: Store, knowledge: Knowledge, retention: RetentionSettings
    ) -> None:
        self._retention, self._expiry_due = retention, 0.0
        self._trackers, self._store, self._knowledge = trackers, store, knowledge
        self._refresh_due = 0.0
        self._health = HealthChecks(trackers, store.id())
        self._troubles: dict[str, tuple[str, float]] = {}

    @property
    def ended(self) -> bool:
        return all(tracker.ended for tracker in self._trackers)

    def poll(self) -> dict[str, News]:
        now = time.monotonic()
        if now >= self._expiry_due:
            self._expire()
        if now >= self._refresh_due:  # another process may have erased someone, or fitted a model
            self._refresh_due = now + REFRESH_S
            with suppress(SidecarError):  # the next commit meets the same trouble, and says so
                self._store.refresh(self._knowledge)
        everything = {}
        for tracker in self._trackers:
            cause, retry_at = self._troubles.get(tracker.server, ("", 0.0))
            if now < retry_at:
                continue
            try:
                everything[tracker.server] = tracker.poll()
            except SidecarError as error:
                if str(error) != cause:
                    structlog.get_logger().error(f"{error}; will keep trying", server=tracker.server)
                self._troubles[tracker.server] = str(error), time.monotonic() + RETRY_S
            else:
                if self._troubles.pop(tracker.server, None):
                    structlog.get_logger().info("working again", server=tracker.server)
        troubles = {server: cause for server, (cause, _) in self._troubles.items()}
        for server, health in self._health.changes(time.monotonic(), troubles).items():
            everything.setdefault(server, News()).health = health
        return everything

    def _expire(self) -> None:
        """One batch, so that the logs get their turn before the next."""
        pause = EXPIRY_S
        try:
            if count := self._store.expire(self._retention, time.time()):
                structlog.get_logger().info("removed players past the retention period", accounts=count)
                pause, self._refresh_due = REFRESH_S, 0.0
        except SidecarError as error:
            structlog.get_logger().error(f"could not apply the retention period: {error}")
        self._expiry_due = time.monotonic() + pause
