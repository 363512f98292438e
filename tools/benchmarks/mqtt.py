"""Times the link against Mosquitto and the embedded broker: `python -m tools.benchmarks.mqtt`."""

import asyncio
import statistics
import tempfile
from time import perf_counter

import uvloop

from sidecar.mqtt import Address, Requests, Subscriber, embedded_broker
from tests.mqtt.parts import MemoryOutbox, durable, eventually, linked, running
from tests.support.mosquitto import Mosquitto

MESSAGES = 5000
REQUESTS = 300


async def echo(request):
    return request


async def measure(name, address):
    outbox, requests, news = MemoryOutbox(), Requests(), []
    requests.register("echo", echo)
    subscriber = Subscriber(address, "s", news.append)
    async with linked(address, outbox, requests) as link:
        trips = []
        async with running(subscriber.run()):
            await eventually(lambda: news)
            for _ in range(REQUESTS):
                start = perf_counter()
                await subscriber.request("s", "echo")
                trips.append(perf_counter() - start)
        await asyncio.sleep(0.1)
        outbox.add(*(durable("match", "x" * 400) for _ in range(MESSAGES)))
        start = perf_counter()
        await link.close(120)
        rate = (MESSAGES - len(outbox.rows)) / (perf_counter() - start)
    print(f"{name}: median request {1000 * statistics.median(trips):.1f} ms, drain {rate:,.0f} messages/s")


async def main():
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as broker:
        await measure("Mosquitto", Address.parse(broker.url))
    async with embedded_broker(0) as address:
        await measure("embedded", address)


if __name__ == "__main__":
    uvloop.run(main())
