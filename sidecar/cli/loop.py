"""Runs a service on uvloop until Ctrl-C or SIGTERM asks it to stop."""

import asyncio
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from queue import SimpleQueue

import structlog

if sys.platform == "win32":
    _new_loop = asyncio.SelectorEventLoop  # the MQTT client needs add_reader, which the default loop lacks
else:
    from uvloop import new_event_loop as _new_loop

GRACE_S = 4.0


def run_until_signalled(service: Callable[[asyncio.Event], Awaitable[None]]) -> None:
    signals: SimpleQueue[int] = SimpleQueue()  # unlike an event, it is safe in a signal handler
    threading.Thread(target=_leave_after_grace, args=(signals,), name="watchdog", daemon=True).start()

    async def main() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()

        # Not the loop's own handler: while the state is opened and loaded, the loop does not turn.
        def begin_to_stop(number: int, _frame: object) -> None:
            signals.put(number)
            if not loop.is_closed():
                loop.call_soon_threadsafe(stop.set)

        for number in (signal.SIGINT, signal.SIGTERM):
            handlers.callback(signal.signal, number, signal.signal(number, begin_to_stop))
        await service(stop)

    with ExitStack() as handlers, asyncio.Runner(loop_factory=_new_loop) as runner:
        runner.run(main())
    gc.freeze()  # or the interpreter's exit would search all the knowledge for garbage, several times


def _leave_after_grace(signals: SimpleQueue[int]) -> None:
    """A thread that waits for a disk or a name server cannot be interrupted. The state outlives any end."""
    signals.get()
    time.sleep(GRACE_S)
    structlog.get_logger().warning(
        "stopping without waiting any longer; the next start takes up what is left"
    )
    os._exit(0)
