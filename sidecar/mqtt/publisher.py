"""Sends a server's estimates and its outbox so that the newest message on each topic comes last."""

import asyncio
from collections.abc import Awaitable, Iterable, Sequence
from typing import Protocol, TypeVar

from sidecar.messages import Publication
from sidecar.mqtt.client import WINDOW, Connection

MAX_ESTIMATES = 2048
_BATCH = 4 * WINDOW
_ACKNOWLEDGE_S = 30.0

T = TypeVar("T")


class Outbox(Protocol):
    """Durable messages that no broker has taken yet."""

    async def pending(self, limit: int) -> list[tuple[int, Publication]]:
        """The oldest, in order, each with its id."""

    async def acknowledge(self, ids: list[int]) -> None:
        """The broker has these."""

    async def retained(self) -> list[Publication]:
        """What the broker should hold on each retained topic."""


class OutboxError(Exception):
    """The outbox failed, which is no reason to leave the broker."""


class Publisher:
    """Estimates always go out ahead of what was just read from the outbox, so none follows a later result."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._estimates: list[Publication] = []
        self._delivered: list[int] = []  # the broker has these, but the outbox does not know yet
        self._newer: dict[str, Publication] = {}  # retained estimates sent since the topic's durable message
        self._fresh: set[str] | None = None  # retained topics sent on this connection; None once restored

    def offer(self, estimates: Iterable[Publication]) -> None:
        self._estimates.extend(estimates)
        if len(self._estimates) > MAX_ESTIMATES:
            self._keep_latest()

    def reconnected(self) -> None:
        self._keep_latest()
        self._fresh = set()

    async def flush(self, connection: Connection) -> None:
        """Sends all there is. On a new connection that ends with what the broker should retain."""
        while await self._drain(connection):
            pass
        if (fresh := self._fresh) is not None:
            stored = await _from_outbox(self._outbox.retained())
            await self.send_estimates(connection)
            missing = [self._newer.get(each.topic, each) for each in stored if each.topic not in fresh]
            await _publish(connection, missing)
            self._fresh = None

    async def send_estimates(self, connection: Connection) -> None:
        estimates, self._estimates = self._estimates, []
        for estimate in estimates:
            if estimate.retain:
                self._newer.pop(estimate.topic, None)
                self._newer[estimate.topic] = estimate
                self._mark_fresh(estimate)
        while len(self._newer) > MAX_ESTIMATES:
            del self._newer[next(iter(self._newer))]
        await _publish(connection, estimates, qos=0)

    async def _drain(self, connection: Connection) -> bool:
        """One batch. A batch that is cut short is sent again whole, which readers see as repeats."""
        try:
            await self._acknowledge()
            batch = await _from_outbox(self._outbox.pending(_BATCH))
        except OutboxError:
            await self.send_estimates(connection)
            raise
        await self.send_estimates(connection)
        if not batch:
            return False
        publications = [publication for _, publication in batch]
        for publication in publications:
            self._mark_fresh(publication)
            if (estimate := self._newer.get(publication.topic)) and not _outranks(estimate, publication):
                del self._newer[publication.topic]
        # A result that waited in the outbox must not be the last word once the next match has a newer one.
        topics = dict.fromkeys(publication.topic for publication in publications)
        publications += [self._newer[topic] for topic in topics if topic in self._newer]
        await _publish(connection, publications)
        self._delivered = [number for number, _ in batch]
        return True

    async def _acknowledge(self) -> None:
        if self._delivered:
            await _from_outbox(self._outbox.acknowledge(self._delivered))
            self._delivered = []

    def _mark_fresh(self, publication: Publication) -> None:
        if publication.retain and self._fresh is not None:
            self._fresh.add(publication.topic)

    def _keep_latest(self) -> None:
        latest: dict[str, Publication] = {}
        for estimate in reversed(self._estimates):
            latest.setdefault(estimate.topic, estimate)
        self._estimates = list(latest.values())[: MAX_ESTIMATES // 2][::-1]


def _outranks(estimate: Publication, stored: Publication) -> bool:
    """Only revisions can show that an estimate is the later of the two. A deletion has none, and wins."""
    return (
        estimate.revision is not None and stored.revision is not None and estimate.revision > stored.revision
    )


async def _publish(connection: Connection, publications: Sequence[Publication], *, qos: int = 1) -> None:
    for start in range(0, len(publications), WINDOW):
        async with asyncio.timeout(_ACKNOWLEDGE_S):
            await connection.publish(publications[start : start + WINDOW], qos=qos)


async def _from_outbox(call: Awaitable[T]) -> T:
    try:
        return await call
    except Exception as error:  # this package does not know the store's errors
        raise OutboxError(str(error).partition("\n")[0] or type(error).__name__) from error
