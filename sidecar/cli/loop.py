"""Runs a service on uvloop until Ctrl-C or SIGTERM asks it to stop."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable

if sys.platform == "win32":
    _new_loop = asyncio.SelectorEventLoop  # the MQTT client needs add_reader, which the default loop lacks
else:
    from uvloop import new_event_loop as _new_loop


def run_until_signalled(service: Callable[[asyncio.Event], Awaitable[None]]) -> None:
    async def main() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            if sys.platform == "win32":
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
            else:
                loop.add_signal_handler(number, stop.set)
        await service(stop)

    with asyncio.Runner(loop_factory=_new_loop) as runner:
        runner.run(main())
