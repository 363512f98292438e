"""The requests that erase players, and that end an opt-out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import structlog
from pydantic import Field

from sidecar.api.arguments import Arguments, checked
from sidecar.daemon.ingest import LogIngester
from sidecar.daemon.worker import Worker
from sidecar.errors import SidecarError
from sidecar.mqtt import Requests
from sidecar.privacy.journals import scrub_journals, warnings
from sidecar.state import StateCache
from sidecar.store import Store
from sidecar.store.erasure import StillWatched


class Players(Arguments):
    ids: list[str] = Field(min_length=1, max_length=1000)


class ForgetRequest(Players):
    even_watched: bool = False
    opt_out: bool = False
    by: str = Field(default="", max_length=64)


class PrivacyVerbs:
    """There is no `export`: every subscriber sees every response."""

    def __init__(
        self,
        state: Path,
        store: Store,
        state_cache: StateCache,
        ingesters: Sequence[LogIngester],
        worker: Worker,
    ) -> None:
        self._state, self._store, self._state_cache = state, store, state_cache
        self._ingesters, self._worker = ingesters, worker

    def register(self, requests: Requests) -> None:
        async def forget(request: dict[str, Any]) -> dict[str, Any]:
            arguments = checked(ForgetRequest, request)
            return await self._worker.run(lambda: self._forget(arguments))

        async def opt_in(request: dict[str, Any]) -> dict[str, Any]:
            ids = checked(Players, request).ids
            return {"opted_in": await self._worker.run(lambda: self._store.opt_in(ids))}

        requests.register("forget", forget, changes_state=True)
        requests.register("opt-in", opt_in, changes_state=True)

    def _forget(self, request: ForgetRequest) -> dict[str, Any]:
        try:
            erasure = self._store.forget(
                request.ids, even_watched=request.even_watched, opt_out=request.opt_out, by=request.by
            )
        except StillWatched as error:
            raise SidecarError(f"{error}: set `even_watched` to erase that entry too") from error
        self._store.refresh(self._state_cache)
        for ingester in self._ingesters:
            ingester.heed_erasures()
        ours = [ingester.server for ingester in self._ingesters]
        left = warnings(erasure, scrub_journals(self._store, self._state, skip=ours, wait_s=0))
        for warning in left:
            structlog.get_logger().warning(warning)
        return {"erased": erasure.found, "linked": erasure.linked, "warnings": left}
