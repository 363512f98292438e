"""The requests that erase players, and that end an opt-out.

There is no `export`, because every subscriber sees every response.
"""

import structlog
from pydantic import Field

from sidecar.answers import Erased, OptedIn
from sidecar.api.arguments import Arguments, RequestContext
from sidecar.errors import SidecarError
from sidecar.privacy.erasure import StillWatched, end_opt_out, forget_players
from sidecar.privacy.masking import scrub_journals, warnings


class Players(Arguments):
    ids: list[str] = Field(min_length=1, max_length=1000)


class ForgetRequest(Players):
    even_watched: bool = False
    opt_out: bool = False
    by: str = Field(default="", max_length=64)


def forget(context: RequestContext, asked: ForgetRequest) -> Erased:
    store = context.store
    try:
        erasure = forget_players(
            store, asked.ids, even_watched=asked.even_watched, opt_out=asked.opt_out, by=asked.by
        )
    except StillWatched as error:
        raise SidecarError(f"{error}: set `even_watched` to erase that entry too") from error
    store.refresh(context.state_cache)
    context.apply_erasures()
    left = warnings(
        erasure, scrub_journals(store, context.local_folder, skip=list(context.pipelines), wait_s=0)
    )
    for warning in left:
        structlog.get_logger().warning(warning)
    return Erased(erased=erasure.found, linked=erasure.linked, warnings=left)


def opt_in(context: RequestContext, asked: Players) -> OptedIn:
    return OptedIn(opted_in=end_opt_out(context.store, asked.ids))
