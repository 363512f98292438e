"""The one thread that touches the knowledge and the store, so that the event loop never waits for either."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

T = TypeVar("T")


class Worker:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="pipeline")
        self._callers = 0
        self._called = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown(cancel_futures=True)

    async def run(self, work: Callable[[], T]) -> T:
        self._callers += 1
        self._called.set()
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        finally:
            self._callers -= 1

    def rest(self, seconds: float) -> bool:
        """A pause within some work. It ends early, with False, as soon as other work waits."""
        self._called.clear()
        return self._callers <= 1 and not self._called.wait(seconds)
