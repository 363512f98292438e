"""The requests that a daemon answers."""

from typing import Any

from sidecar.bus import Requests
from sidecar.daemon.worker import Worker
from sidecar.errors import SidecarError
from sidecar.knowledge import Knowledge

MAX_ALERTS = 1000


def register_verbs(requests: Requests, server: str, knowledge: Knowledge, worker: Worker) -> None:
    async def alerts(request: dict[str, Any]) -> list[dict[str, Any]]:
        limit = request.get("limit", 100)
        if type(limit) is not int or not 1 <= limit <= MAX_ALERTS:
            raise SidecarError(f"`limit` must be a whole number from 1 to {MAX_ALERTS}")
        return await worker.run(lambda: _inbox(knowledge, server, limit))

    requests.register("alerts", alerts)


def _inbox(knowledge: Knowledge, server: str, limit: int) -> list[dict[str, Any]]:
    ours = [case.alert for case in reversed(knowledge.cases.values()) if case.alert.server == server]
    return [alert.model_dump(mode="json", by_alias=True) for alert in ours[:limit]]
