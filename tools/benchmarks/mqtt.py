"""Times a session against Mosquitto and the embedded broker: `python -m tools.benchmarks.mqtt`."""

import asyncio
import statistics
import tempfile
from contextlib import AsyncExitStack
from time import perf_counter, process_time

import uvloop

from sidecar.mqtt import Address, MqttSession, RequestDispatcher, Subscriber, embedded_broker
from sidecar.mqtt.client import connect
from tests.mqtt.parts import MemoryOutbox, durable, estimate, eventually, linked, running
from tests.support.mosquitto import Mosquitto

MESSAGES = 5000
REQUESTS = 300
SERVERS, BURST, ROUNDS = 100, 16, 3


async def echo(request):
    return request


async def measure(name, address):
    outbox, requests, news = MemoryOutbox(), RequestDispatcher(), []
    requests.register("echo", echo)
    subscriber = Subscriber(address, "s", news.append)
    async with linked(address, outbox, requests) as session:
        trips = []
        async with running(subscriber.run()):
            await eventually(lambda: news)
            for _ in range(REQUESTS):
                start = perf_counter()
                await subscriber.request("s", "echo")
                trips.append(perf_counter() - start)
        await asyncio.sleep(0.1)
        outbox.add(*(durable("match", "x" * 400) for _ in range(MESSAGES)))
        start, cpu = perf_counter(), process_time()
        await session.close(120)
        cpu = process_time() - cpu
        rate = (MESSAGES - len(outbox.rows)) / (perf_counter() - start)
    print(
        f"{name}: median request {1000 * statistics.median(trips):.1f} ms, drain {rate:,.0f} messages/s"
        f" at {1e6 * cpu / MESSAGES:.0f} µs of CPU each,"
        f" estimates {1e6 * await estimates(address):.0f} µs each"
    )


async def estimates(address):
    """As many servers would send them: a burst for each lobby, all to one reader."""
    async with AsyncExitStack() as stack:
        sessions = [
            MqttSession(address, f"s{n}", MemoryOutbox(), RequestDispatcher()) for n in range(SERVERS)
        ]
        for session in sessions:
            await stack.enter_async_context(running(session.run()))
            await session.online.wait()
        reader = await stack.enter_async_context(connect(address, queue=SERVERS * BURST))
        await reader.subscribe(("sidecar/s/identity/+", 0))
        start = process_time()
        for _ in range(ROUNDS):
            for session in sessions:
                session.offer(estimate(f"identity/{n}", "x" * 400) for n in range(BURST))
            for _ in range(SERVERS * BURST):
                await reader.inbox.get()
        return (process_time() - start) / (ROUNDS * SERVERS * BURST)


async def main():
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as broker:
        await measure("Mosquitto", Address.parse(broker.url))
    async with embedded_broker(0) as address:
        await measure("embedded", address)


if __name__ == "__main__":
    uvloop.run(main())
