"""Simulated matches through the real pipeline into a real store, and decisions on them."""

from msgspec.structs import replace

from sidecar.api.arguments import checked
from sidecar.api.registry import REQUESTS
from sidecar.events import Join
from sidecar.ids import account_id, digest
from sidecar.messages import Alert, Player, to_publication
from sidecar.pipeline import Pipeline, Step
from sidecar.records import Case
from sidecar.settings import AnalysisSettings
from tests.support.invented import free_for_all
from tests.support.stored import commit_step

OTHERS = ("Oduya", "Pelko", "Rusvik", "Kovaru")


def guid(name):
    return digest("guid", name) * 2


def id_of(name):
    return account_id(guid(name))


def match(seed, *names, **options):
    """The named players and the four regulars, each with a GUID."""
    events = free_for_all(seed, (*names, *OTHERS), **{"seconds": 120} | options)
    return [
        replace(event, account=guid(event.name)) if isinstance(event, Join) else event for event in events
    ]


def steps(state_cache, events):
    return Pipeline(AnalysisSettings(), state_cache, periodic=False).feed(events)


def play(store, state_cache, *matches):
    taken = []
    for events in matches:
        store.refresh(state_cache)
        for step in steps(state_cache, events):
            commit_step(store, step, server="game", send=False)
            store.refresh(state_cache)
            taken.append(step)
    return taken


def alias_step(new, known, kind="alias", revision=1):
    """Written out, so that these tests do not depend on how sure the analysis is."""
    players = [Player(id=id_of(name), name=name, verified=True) for name in (new, known)]
    case = digest(kind, *(player.id for player in players))
    alert = Alert(
        kind=kind,
        case=case,
        revision=revision,
        state="open",
        players=players,
        p=0.9,
        reason=f"{new} plays like {known}.",
        evidence={},
    )
    return Step([to_publication(alert, "game", durable=True)], [Case(alert)])


def raise_alias(store, new, known, kind="alias"):
    step = alias_step(new, known, kind)
    commit_step(store, step, server="game", send=False)
    return step.cases[0].alert.case


def ask(store, verb, **given):
    request = REQUESTS[verb]
    state_cache = store.load()
    with store.admin(writing=request.changes_state) as admin:
        return request.handler(admin, state_cache, checked(request.arguments, given))
