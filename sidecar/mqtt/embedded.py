"""Starts and stops a broker inside the daemon, for those who have none."""

import asyncio
import errno
import math
import sys
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from sidecar.errors import SidecarError
from sidecar.mqtt.address import LOOPBACK, Address, new_key

_FAREWELL_S = 1.0
# There, the loop fails once it watches 512 sockets, among which are the console's.
MOST_CLIENTS = 300 if sys.platform == "win32" else math.inf


@asynccontextmanager
async def embedded_broker(
    port: int, token: str | None = None, folder: Path | None = None, open_requests: Collection[str] = ()
) -> AsyncIterator[Address]:
    """Listens on loopback only. Port 0 picks a free one. `folder` is the daemon's access folder.

    The user `admin` with the `token` may do anything, and so may a holder of the address. Others are guests,
    who may send only the `open_requests`.
    """
    from sidecar.mqtt.broker import Broker  # amqtt is slow to import, and unused beside Mosquitto

    clients: dict[asyncio.StreamWriter, asyncio.Task[None]] = {}

    async def attend(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(Exception):  # a client that speaks no MQTT is not worth a traceback
            await broker.serve(reader, writer)

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(clients) >= MOST_CLIENTS:
            writer.close()
            return
        clients[writer] = asyncio.create_task(attend(reader, writer))
        clients[writer].add_done_callback(lambda _: clients.pop(writer))

    try:
        server = await asyncio.start_server(accept, LOOPBACK, port, start_serving=False)
    except OSError as error:
        raise SidecarError(_cannot_listen(port, error)) from None
    port = server.sockets[0].getsockname()[1]
    with closing(server), new_key(port, folder) as key:  # before it listens, so that no owner comes too soon
        broker = Broker(key, token, open_requests)
        try:
            try:
                await server.start_serving()
            except OSError as error:  # two may bind a port, as long as neither listens
                raise SidecarError(_cannot_listen(port, error)) from None
            yield Address(LOOPBACK, port, key=key)
        finally:
            server.close()
            if reading := [clients[writer] for writer in broker.stop()]:
                await asyncio.wait(reading, timeout=_FAREWELL_S)
            for writer, task in clients.items():
                writer.transport.abort()
                task.cancel()
            await asyncio.gather(*clients.values(), return_exceptions=True)


def _cannot_listen(port: int, error: OSError) -> str:
    if error.errno == errno.EADDRINUSE:
        return (
            f"port {port} is taken: if a broker is there, use it with --broker {Address(LOOPBACK, port)}; "
            "otherwise choose another port with --embedded-port"
        )
    return f"the embedded broker cannot listen on port {port} ({error}): choose another with --embedded-port"
