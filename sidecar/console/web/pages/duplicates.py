"""The plain duplicates of one store, and the form that merges them all."""

from aiohttp import web

from sidecar.console.web.gateway import GATEWAY, MOST_ALERTS
from sidecar.console.web.pages.alerts import filed
from sidecar.console.web.pages.common import chosen_server, page, stores
from sidecar.console.web.pages.decisions import Failure, Form, RefusalError, back_to, last_entry, submit
from sidecar.errors import SidecarError
from sidecar.messages import Alert

routes = web.RouteTableDef()


@routes.get("/duplicates")
async def duplicates(request: web.Request) -> web.Response:
    return await _draw(request)


@routes.post("/duplicates/{server}")
async def decide(request: web.Request) -> web.Response:
    return await submit(request, _act, _draw)


async def _act(form: Form) -> web.Response:
    action, server = form.action("merge-duplicates", "unmerge-duplicates"), form.request.match_info["server"]
    shown = form.fields.get("expected", "")
    guard = {"expected": int(shown[:9])} if action == "merge-duplicates" and shown.isdecimal() else {}
    try:
        await form.decide(action, **guard)
    except SidecarError as error:
        if str(error).startswith("changed meanwhile"):
            raise RefusalError(str(error), 409) from error
        raise
    return back_to(str(form.request.rel_url.with_path("/duplicates").with_query(server=server)))


async def _draw(request: web.Request, failure: Failure | None = None) -> web.Response:
    gateway, server = request.app[GATEWAY], request.match_info.get("server") or chosen_server(request)
    waiting, merged, seen = [], [], 0
    if server:
        asked = {"plain": True, "all_servers": True}
        waiting = await gateway.ask(server, "alerts", state="open", limit=MOST_ALERTS, **asked)
        merged = await gateway.ask(server, "alerts", state="confirmed", limit=1, **asked)
        seen = await last_entry(gateway, server)
    return page(
        request,
        "duplicates.html",
        status=failure.status if failure else 200,
        failure=failure,
        server=server,
        stores=stores(gateway),
        alerts=[filed(gateway, server or "", Alert.model_validate(each)) for each in waiting],
        whole=len(waiting) < MOST_ALERTS,
        merged=bool(merged),
        seen=seen,
    )
