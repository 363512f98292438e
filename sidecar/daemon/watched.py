"""How the daemon is doing, as monitoring sees it. Only the outbox's depth needs the worker."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sidecar.bus import Link
from sidecar.daemon.counts import Counts
from sidecar.daemon.rounds import Rounds
from sidecar.daemon.tracker import Tracker
from sidecar.daemon.worker import Worker
from sidecar.errors import SidecarError
from sidecar.messages import Health
from sidecar.store import Store

STUCK_S = 120.0
"""Well above the longest honest pause, which is the rewrite of a large store after an erasure."""

_PATIENCE_S = 1.0
_STARTING = Health(state="catching_up")


@dataclass(frozen=True, slots=True)
class Condition:
    health: Health
    connected: bool
    counts: Counts

    @property
    def problem(self) -> str | None:
        return self.health.trouble or (None if self.connected else "no connection to the broker")


class Watched:
    def __init__(
        self,
        rounds: Rounds,
        trackers: Sequence[Tracker],
        links: Mapping[str, Link],
        store: Store,
        worker: Worker,
    ) -> None:
        self._rounds, self._trackers, self._links = rounds, trackers, links
        self._store, self._worker = store, worker
        self._counting: asyncio.Task[dict[str, int]] | None = None

    def since_last_round_s(self) -> float:
        return time.monotonic() - self._rounds.polled_at

    def conditions(self) -> dict[str, Condition]:
        health = self._rounds.health
        return {
            each.server: Condition(
                health.get(each.server, _STARTING), self._links[each.server].online.is_set(), each.counts
            )
            for each in self._trackers
        }

    async def outbox_depths(self) -> dict[str, int]:
        """Empty while the store does not answer. However many ask, one question waits for the worker."""
        if self._counting is None or self._counting.done():
            self._counting = asyncio.create_task(self._worker.run(self._count))
        done, _ = await asyncio.wait([self._counting], timeout=_PATIENCE_S)
        return done.pop().result() if done else {}

    def _count(self) -> dict[str, int]:
        with suppress(SidecarError):  # the rounds say what is wrong with the store
            return dict.fromkeys(self._links, 0) | self._store.outbox_depths(self._links.keys())
        return {}
