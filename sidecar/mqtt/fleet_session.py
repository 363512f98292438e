"""A daemon's part in answering the requests that are put to the whole fleet."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from time import monotonic
from typing import cast

import structlog

from sidecar.messages import FLEET, FleetResponse, to_publication, topic_of
from sidecar.mqtt.address import Address
from sidecar.mqtt.client import BrokerUnavailableError, Connection, connect
from sidecar.mqtt.requests import RequestQueue, Requests
from sidecar.retry import Backoff

_WAITING_REQUESTS = 1024
_JOIN_S = 1.0
_LEAVE_S = 0.5
_STEADY_S = 10.0


class FleetSession:
    """The daemons of one store share a subscription, so the broker hands each request to just one of them.

    `member` is a name that no other daemon has. `answered` is told the verb of each response.
    """

    def __init__(
        self, address: Address, store: str, member: str, requests: Requests, answered: Callable[[str], None]
    ) -> None:
        self._address, self._store, self._member = address, store, member
        self._requests, self._answered = requests, answered
        self._filter = f"$share/{store}/{topic_of(FLEET, 'request/+')}"
        self._tried = asyncio.Event()

    @asynccontextmanager
    async def serving(self, stop: asyncio.Event) -> AsyncIterator[None]:
        """Joins first, so that a server that is `online` means a fleet that answers. Leaves at `stop`."""
        task = asyncio.create_task(self._stay_connected(stop))
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_JOIN_S):
                    await self._tried.wait()
            yield
            if stop.is_set():
                await asyncio.wait([task], timeout=_LEAVE_S)
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _stay_connected(self, stop: asyncio.Event) -> None:
        backoff = Backoff()
        while not stop.is_set():
            began = monotonic()
            try:
                await self._converse(stop)
            except BrokerUnavailableError:  # the servers' own links report an outage
                pass
            except Exception:
                structlog.get_logger().exception("could not answer for the fleet; reconnecting")
            self._tried.set()
            if monotonic() - began > _STEADY_S:
                backoff.reset()
            with suppress(TimeoutError):
                async with asyncio.timeout(backoff.pause()):
                    await stop.wait()

    async def _converse(self, stop: asyncio.Event) -> None:
        waiting = RequestQueue(_WAITING_REQUESTS)
        async with connect(
            self._address,
            # With a fixed id, a restart ends the stale connection that would swallow its share of requests.
            identifier=f"sidecar-{FLEET}-{self._member}",
            queue=_WAITING_REQUESTS,
            queue_type=cast(type[RequestQueue], lambda maxsize: waiting),
        ) as connection:
            await connection.until_lost(
                self._belong(connection, waiting, stop), self._answer(connection, waiting)
            )

    async def _belong(self, connection: Connection, waiting: RequestQueue, stop: asyncio.Event) -> None:
        (granted,) = await connection.subscribe(self._filter, qos=1)
        if granted not in (0, 1):
            structlog.get_logger().warning(
                "this daemon cannot answer for the fleet: the broker refused a shared subscription",
                filter=self._filter,
            )
        self._tried.set()
        await stop.wait()
        await connection.unsubscribe(self._filter)
        await waiting.join()  # the broker gives these to nobody else

    async def _answer(self, connection: Connection, waiting: RequestQueue) -> None:
        while True:
            request = await waiting.get()
            verb = request.topic.value.rpartition("/")[2]
            if not request.retain and (response := await self._requests.answer(verb, request.payload)):
                answer = to_publication(FleetResponse(**dict(response), store=self._store), FLEET)
                await connection.publish(answer.topic, answer.payload, qos=1)
                self._answered(verb)
            waiting.task_done()
