"""The store's outbox, as the bus sees it."""

from collections.abc import Sequence

from sidecar.daemon.worker import Worker
from sidecar.messages import Publication
from sidecar.store import Store

RETAINED_PLAYERS = 1000
"""Ratings sent unasked, after a backlog or a reconnect. `request/skill` answers for everyone."""


class StoredOutbox:
    def __init__(self, store: Store, server: str, worker: Worker) -> None:
        self._store, self._server, self._worker = store, server, worker

    async def pending(self, limit: int) -> list[tuple[int, Publication]]:
        return await self._worker.run(lambda: self._store.pending(self._server, limit))

    async def acknowledge(self, ids: Sequence[int]) -> None:
        await self._worker.run(lambda: self._store.acknowledge(ids))

    async def retained(self) -> list[Publication]:
        return await self._worker.run(lambda: self._store.retained(self._server, RETAINED_PLAYERS))
