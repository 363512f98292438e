"""The worker's pauses give way to other work."""

import asyncio
import threading

from sidecar.daemon.scheduler import Worker


async def test_a_rest_lasts_while_nothing_else_waits():
    with Worker() as worker:
        assert await worker.run(lambda: worker.rest(0.01))


async def test_a_rest_ends_when_other_work_comes_or_already_waits():
    began = threading.Event()

    def rest_twice():
        began.set()
        return worker.rest(60), worker.rest(60)

    with Worker() as worker:
        resting = asyncio.create_task(worker.run(rest_twice))
        await asyncio.to_thread(began.wait)
        assert await worker.run(lambda: "done") == "done"
        assert await resting == (False, False)
