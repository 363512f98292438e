"""One game server's connection to the broker."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from time import monotonic
from typing import Literal

import aiomqtt
import structlog

from sidecar.messages import Publication, Status, to_publication, topic_of
from sidecar.mqtt.address import Address
from sidecar.mqtt.client import BrokerUnavailableError, Connection, connect
from sidecar.mqtt.outages import BROKER, STATE, Outages
from sidecar.mqtt.publisher import Outbox, OutboxError, Sender
from sidecar.mqtt.requests import RequestQueue, Requests
from sidecar.retry import Backoff

_POLL_S = 1.0  # other processes write to the outbox too, and cannot wake us
_STEADY_S = 5.0
_WAITING_REQUESTS = 256

log = structlog.get_logger()


class MqttSession:
    """Publishes a server's messages and answers its requests. Call it from the loop's thread only."""

    def __init__(
        self, address: Address, server: str, outbox: Outbox, requests: Requests, *, polls: bool = True
    ) -> None:
        """Without `polls`, the caller watches the outbox for what other processes add, and calls `wake`."""
        self._polls = polls
        self.online = asyncio.Event()
        self.outages = Outages()
        """The links of one process share this, so that an outage is logged by one of them."""
        self._address = address
        self._server = server
        self._requests = requests
        self._sender = Sender(outbox)
        self._news = asyncio.Event()
        self._outbox_has_news = False
        self._health: Publication | None = None
        self._health_changed = asyncio.Event()
        self._closing = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._suffered: set[str] = set()
        self._online_since: float | None = None

    def offer(self, publications: Iterable[Publication]) -> None:
        """Queues the estimates among these. Offer them before later messages are written to the outbox."""
        self._sender.offer(each for each in publications if not each.durable)
        self._news.set()

    def set_health(self, health: Publication) -> None:
        """It goes out now and on each new connection, and waits for nothing in the outbox."""
        self._health = health
        self._health_changed.set()

    def wake(self) -> None:
        """The outbox has news."""
        self._outbox_has_news = True
        self._news.set()

    async def run(self) -> None:
        """Stays connected until `close`. If it is cancelled instead, the broker sends the will."""
        if self._closing.is_set():
            return
        self._task = task = asyncio.create_task(self._stay_connected())
        try:
            await asyncio.wait([task])
        finally:
            await _stop(task)

    async def close(self, timeout: float = 5.0) -> None:
        """Sends what it can in that time, then `offline`. The rest stays in the outbox."""
        if self._closing.is_set():
            return
        self._closing.set()
        self.wake()
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._stay_connected())
        try:
            await asyncio.wait([self._task], timeout=timeout)
        finally:
            await _stop(self._task)

    async def _stay_connected(self) -> None:
        backoff = Backoff()
        while True:
            last_try = self._closing.is_set()
            try:
                await self._converse()
            except BrokerUnavailableError as error:
                self._report(str(error))
            else:
                return
            if last_try:
                return
            if self._online_since is not None and monotonic() - self._online_since > _STEADY_S:
                backoff.reset()
            self._online_since = None
            await _wait(self._closing, backoff.pause())

    async def _converse(self) -> None:
        offline = self._status("offline")
        async with connect(
            self._address,
            # With a fixed id the broker ends a stale connection now, so its will cannot follow our `online`.
            identifier=f"sidecar-{self._server}",
            will=aiomqtt.Will(offline.topic, offline.payload, qos=1, retain=True),
            queue=_WAITING_REQUESTS,
            queue_type=RequestQueue,
        ) as connection:
            try:
                await connection.until_lost(
                    self._publish(connection), self._answer(connection), self._tell_health(connection)
                )
            finally:
                self.online.clear()

    async def _publish(self, connection: Connection) -> None:
        if not await connection.is_granted((topic_of(self._server, "request/+"), 1)):
            # As a guest, all that we publish would be acknowledged and lost.
            raise BrokerUnavailableError(
                "it keeps requests from us; give a user name and password that may read them"
            )
        await _send(connection, self._status("online"))
        self._sender.reconnected()
        self._online_since = monotonic()
        self.online.set()
        ended = [outage for outage in self._suffered if self.outages.leave(outage, self)]
        self._suffered.clear()
        if BROKER in ended:
            log.info("the broker is back", broker=str(self._address))
        await self._flush_until_closed(connection)
        await _send(connection, self._status("offline"))

    async def _flush_until_closed(self, connection: Connection) -> None:
        polling = True
        while True:
            last = self._closing.is_set()
            self._news.clear()
            if polling or self._outbox_has_news:
                self._outbox_has_news = False
                polling = not await self._flush(connection) or self._polls
            else:
                await self._sender.send_estimates(connection)
            if last:
                return
            await _wait(self._news, _POLL_S if polling else None)

    async def _flush(self, connection: Connection) -> bool:
        """False if the outbox failed."""
        try:
            await self._sender.flush(connection)
        except OutboxError as error:
            if self.outages.join(STATE, self):
                log.error(f"{error}; will keep trying")
            return False
        if self.outages.leave(STATE, self):
            log.info("working again")
        return True

    async def _tell_health(self, connection: Connection) -> None:
        await self.online.wait()
        while True:
            self._health_changed.clear()
            if self._health:
                await _send(connection, self._health)
            await self._health_changed.wait()

    async def _answer(self, connection: Connection) -> None:
        async for request in connection.messages:
            if request.retain:
                continue
            response = await self._requests.answer(request.topic.value.rpartition("/")[2], request.payload)
            if response is not None:
                await _send(connection, to_publication(response, self._server))
                self.wake()  # a decision leaves its news in the outbox

    def _status(self, state: Literal["online", "offline"]) -> Publication:
        return to_publication(Status(state=state), self._server, retain=True)

    def _report(self, cause: str) -> None:
        """Once an outage, and again only if it turns out to be the login, which waiting will not mend."""
        outages = {BROKER, cause} if "password" in cause or "certificate" in cause else {BROKER}
        self._suffered |= outages
        if not [outage for outage in outages if self.outages.join(outage, self)]:
            return
        if self._online_since is not None and monotonic() - self._online_since < _STEADY_S:
            cause += "; if this repeats, another daemon may have the same --server name"
        log.warning("no broker; results are kept until it is back", broker=str(self._address), cause=cause)


async def _send(connection: Connection, publication: Publication) -> None:
    await connection.publish(publication.topic, publication.payload, qos=1, retain=publication.retain)


async def _wait(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def _stop(task: asyncio.Task[None]) -> None:
    """Ends a task, and raises what it raised."""
    if not task.cancelling():
        task.cancel()
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
