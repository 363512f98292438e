"""A broker inside the daemon, for those who have none."""

import errno
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sidecar.bus.address import LOOPBACK, Address
from sidecar.errors import SidecarError


@asynccontextmanager
async def embedded_broker(port: int) -> AsyncIterator[Address]:
    """Listens on loopback only, and lets anyone there in. Port 0 picks a free one."""
    for name in ("amqtt", "transitions"):  # both log every client's coming and going
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    from sidecar.bus.mended_amqtt import LoopbackBroker  # slow to import, and unused beside Mosquitto

    broker = LoopbackBroker(port)
    try:
        bound = await broker.listen()
    except OSError as error:
        raise SidecarError(_cannot_listen(port, error)) from None
    try:
        yield Address(LOOPBACK, bound)
    finally:
        await broker.finish()


def _cannot_listen(port: int, error: OSError) -> str:
    if error.errno == errno.EADDRINUSE:
        return (
            f"port {port} is taken: if a broker is there, use it with --broker {Address(LOOPBACK, port)}; "
            "otherwise choose another port with --embedded-port"
        )
    return f"the embedded broker cannot listen on port {port} ({error}): choose another with --embedded-port"
