"""One alert, and the decisions on it."""

import re
from functools import partial
from urllib.parse import quote

from aiohttp import web

from sidecar.answers import Dossier, Played
from sidecar.console.kinds import kind_of
from sidecar.console.web import pictures
from sidecar.console.web.gateway import GATEWAY, Gateway
from sidecar.console.web.pages.alerts import Filed, filed
from sidecar.console.web.pages.asking import ask_each, dossier_of, is_player_id, trail
from sidecar.console.web.pages.deciding import Failure, Form, RefusalError, back_to, submit
from sidecar.console.web.rendering import page, problem
from sidecar.errors import SidecarError
from sidecar.messages import SAME_PERSON_KINDS, Alert, AuditEntry

_CASE = re.compile(r"[0-9a-z]{4,64}", re.IGNORECASE)
_ALLOWABLE_KINDS = frozenset({"pact", "feeding"})

routes = web.RouteTableDef()


@routes.get("/alerts/{server}/{case}")
async def case(request: web.Request) -> web.Response:
    gateway, server = request.app[GATEWAY], request.match_info["server"]
    if server not in gateway.servers and (found := await _find_anywhere(request)):
        raise web.HTTPFound(_path(found))
    advice = "Check the link. An alert is also removed when a player whom it names expires or is forgotten."
    return await _draw(request) or problem(request, 404, "There is no such alert", advice)


@routes.post("/alerts/{server}/{case}")
async def decide(request: web.Request) -> web.Response:
    return await submit(request, _act, _draw)


async def _act(form: Form) -> web.Response:
    action = form.action("confirm", "dismiss", "undo", "allow", "watch", "note")
    gateway, server = form.request.app[GATEWAY], form.request.match_info["server"]
    if (alert := await _find(form.request, server)) is None:
        raise RefusalError("there is no such alert", 404)
    about = " ".join(alert.mentions())
    if action != "note" and form.fields.get("about", about) != about:
        raise RefusalError("the alert names other players than it did when you read it: look again", 409)
    if action == "allow" and alert.kind not in _ALLOWABLE_KINDS:
        raise RefusalError("only a pact or feeding can be allowed")
    if action == "undo" and _was_allowed(await trail(gateway, server, case=alert.case)):
        await form.decide("disallow", case=alert.case, note="")
    if action != "watch":
        await form.decide(action, case=alert.case)
    elif unwatched := await _to_watch(gateway, server, alert):
        await form.decide("watch", ids=unwatched)
    else:
        raise RefusalError("nobody in this alert is left to watch", 409)
    return back_to(_path(Filed(server, alert)))


async def _draw(request: web.Request, failure: Failure | None = None) -> web.Response | None:
    gateway, server = request.app[GATEWAY], request.match_info["server"]
    if (alert := await _find(request, server)) is None:
        return None
    people, unanswered = await _people(gateway, server, alert)
    entries = await trail(gateway, server, case=alert.case)
    return page(
        request,
        "case.html",
        status=failure.status if failure else 200,
        failure=failure,
        server=server,
        alert=alert,
        kind=kind_of(alert.kind),
        picture=pictures.evidence(alert),
        people=people,
        played=_its_match(alert, people),
        unanswered=unanswered,
        unwatched=_unwatched(people),
        allowable=alert.kind in _ALLOWABLE_KINDS,
        merges=alert.kind in SAME_PERSON_KINDS,
        allowed=_was_allowed(entries) and any(each and each.allowed for each in people.values()),
        entries=entries,
        following=None if alert.state == "open" else await _next_open(gateway, server, alert),
    )


async def _find(request: web.Request, server: str) -> Alert | None:
    gateway, given = request.app[GATEWAY], request.match_info["case"]
    if not _CASE.fullmatch(given) or (gateway.servers and server not in gateway.servers):
        return None
    found = await gateway.ask(gateway.speaker_for(server), "alerts", case=given, all_servers=True, limit=2)
    return Alert.model_validate(found[0]) if len(found) == 1 else None


async def _find_anywhere(request: web.Request) -> Filed | None:
    """A link may name a server that has been retired, while its store lives on."""
    speakers = [each.name for each in request.app[GATEWAY].spokesmen()]
    answers, _ = await ask_each(speakers, partial(_find, request))
    named = request.match_info["server"]
    return next((Filed(name, each) for name, each in answers.items() if each and each.server == named), None)


async def _people(
    gateway: Gateway, server: str, alert: Alert
) -> tuple[dict[str, Dossier | None], dict[str, SidecarError]]:
    """None for someone in their first match, who is not on record until it ends."""
    return await ask_each(filter(is_player_id, alert.mentions()), partial(dossier_of, gateway, server))


def _its_match(alert: Alert, people: dict[str, Dossier | None]) -> Played | None:
    """An alert has no date of its own. None while that match is under way, or once it is long past."""
    history = (played for dossier in people.values() if dossier for played in dossier.history)
    return next((played for played in history if played.match == alert.match), None)


async def _to_watch(gateway: Gateway, server: str, alert: Alert) -> list[str]:
    people, unanswered = await _people(gateway, server, alert)
    if unanswered:
        raise next(iter(unanswered.values()))
    return _unwatched(people)


def _unwatched(people: dict[str, Dossier | None]) -> list[str]:
    """Watching someone who is banned would lift the ban."""
    return [player for player, dossier in people.items() if not (dossier and dossier.watch)]


def _was_allowed(entries: list[AuditEntry]) -> bool:
    """Whether it was Allow that closed the case. The newest entry is first."""
    turns = (each.action for each in entries if each.action in ("allow", "disallow", "confirm", "undo"))
    return next(turns, None) == "allow"


async def _next_open(gateway: Gateway, server: str, alert: Alert) -> str | None:
    speaker = gateway.speaker_for(server)
    found = await gateway.ask(speaker, "alerts", state="open", all_servers=not gateway.only_server, limit=1)
    others = [Alert.model_validate(each) for each in found if each["case"] != alert.case]
    return _path(filed(gateway, speaker, others[0])) if others else None


def _path(found: Filed) -> str:
    return f"/alerts/{quote(found.home, safe='')}/{quote(found.alert.case, safe='')}"
