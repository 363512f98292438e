import asyncio
import json
from contextlib import asynccontextmanager

from sidecar.messages import Publication
from sidecar.mqtt import Address, MqttSession, RequestDispatcher


class MemoryOutbox:
    def __init__(self, *publications):
        self.rows, self.state, self.count = {}, {}, 0
        self.handed_out, self.restored = set(), False
        self.add(*publications)

    def add(self, *publications):
        for publication in publications:
            self.count += 1
            self.rows[self.count] = publication
            if publication.retain:
                self.state[publication.topic] = publication

    async def pending(self, limit):
        await asyncio.sleep(0)
        batch = list(self.rows.items())[:limit]
        self.handed_out.update(number for number, _ in batch)
        return batch

    async def acknowledge(self, ids):
        for number in ids:
            del self.rows[number]

    async def retained(self):
        self.restored = True
        return [publication for publication in self.state.values() if publication.payload]


def _revision(value):
    return value.get("revision") if isinstance(value, dict) else None


def estimate(subtopic, value, *, retain=False):
    return Publication(f"sidecar/s/{subtopic}", json.dumps(value), retain, revision=_revision(value))


def durable(subtopic, value, *, retain=False):
    return Publication(
        f"sidecar/s/{subtopic}",
        "" if value is None else json.dumps(value),
        retain,
        True,
        revision=_revision(value),
    )


def payloads(messages):
    return [message.payload for message in messages]


async def eventually(condition, timeout=20):
    async with asyncio.timeout(timeout):
        while not condition():
            await asyncio.sleep(0.01)


@asynccontextmanager
async def running(job):
    task = asyncio.create_task(job)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()


@asynccontextmanager
async def linked(url, outbox=None, requests=None, *, wait=True):
    session = MqttSession(
        Address.parse(str(url)), "s", outbox or MemoryOutbox(), requests or RequestDispatcher()
    )
    async with running(session.run()):
        if wait:
            await eventually(session.online.is_set)
        yield session
