"""Decides when a server's health is worth publishing."""

from collections.abc import Mapping, Sequence

from sidecar.daemon.ingest import LogIngester
from sidecar.messages import Health, Publication, to_publication

CHECK_EVERY_S = 1.0


class HealthChecks:
    def __init__(self, ingesters: Sequence[LogIngester], store_id: str) -> None:
        self._ingesters, self._store_id = ingesters, store_id
        self.latest: Mapping[str, Health] = {}
        """By server. It is replaced and never changed, so any thread may read it."""
        self._due = 0.0

    def changes(self, now: float, troubles: Mapping[str, str]) -> dict[str, Publication]:
        """By server. It looks once a second, however often it is called."""
        if now < self._due:
            return {}
        self._due = now + CHECK_EVERY_S
        changed, latest = {}, {}
        for ingester in self._ingesters:
            server = ingester.server
            latest[server] = health = ingester.health(now, troubles.get(server))
            if health != self.latest.get(server):
                message = health.model_copy(update={"store": self._store_id})
                changed[server] = to_publication(message, server, retain=True)
        self.latest = latest
        return changed
