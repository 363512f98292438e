"""Runs a service on uvloop until Ctrl-C or SIGTERM asks it to stop."""

import asyncio
import gc
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable

import structlog

if sys.platform == "win32":
    _new_loop = asyncio.SelectorEventLoop  # the MQTT client needs add_reader, which the default loop lacks
else:
    from uvloop import new_event_loop as _new_loop

GRACE_S = 4.0


def run_until_signalled(service: Callable[[asyncio.Event], Awaitable[None]]) -> None:
    watchdog = threading.Timer(GRACE_S, _leave_now)
    watchdog.daemon = True

    async def main() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()

        def begin_to_stop() -> None:
            if watchdog.ident is None:
                watchdog.start()
            stop.set()

        for number in (signal.SIGINT, signal.SIGTERM):
            if sys.platform == "win32":
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(begin_to_stop))
            else:
                loop.add_signal_handler(number, begin_to_stop)
        await service(stop)

    with asyncio.Runner(loop_factory=_new_loop) as runner:
        runner.run(main())
    gc.freeze()  # or the interpreter's exit would search all the knowledge for garbage, several times


def _leave_now() -> None:
    """A thread that waits for a disk or a name server cannot be interrupted. The state outlives any end."""
    structlog.get_logger().warning(
        "stopping without waiting any longer; the next start takes up what is left"
    )
    os._exit(0)
