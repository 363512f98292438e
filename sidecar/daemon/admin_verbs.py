"""The admin's questions and decisions, as requests."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sidecar.api.arguments import checked
from sidecar.api.decisions import once
from sidecar.api.questions import alerts
from sidecar.api.verbs import DECISIONS, QUESTIONS
from sidecar.daemon.worker import Worker
from sidecar.messages import FLEET
from sidecar.mqtt import Requests
from sidecar.mqtt.requests import Handler
from sidecar.state import StateCache
from sidecar.store import Store


def register_admin_verbs(
    requests: Requests, server: str, store: Store, state_cache: StateCache, worker: Worker
) -> None:
    def answer(verb: str, request: dict[str, Any]) -> object:
        shape, work = QUESTIONS[verb]
        asked = checked(shape, request)
        if verb == "alerts" and server != FLEET:  # servers share their players, but each has its own inbox
            work = partial(alerts, server=server)
        store.refresh(state_cache)
        with store.admin() as admin:
            return work(admin, state_cache, asked)

    def decide(verb: str, request: dict[str, Any]) -> object:
        shape, work = DECISIONS[verb]
        transaction = request.pop("transaction")
        asked = checked(shape, request)
        store.refresh(state_cache)
        with store.admin(writing=True) as admin:
            act = partial(work, admin, state_cache, asked)
            done = (
                act() if transaction is None else once(admin, f"{server}/{verb}/{transaction!r}", asked, act)
            )
        store.refresh(state_cache)
        return done

    def on_worker(work: Callable[[str, dict[str, Any]], object], verb: str) -> Handler:
        return lambda request: worker.run(lambda: work(verb, request))

    for verb in QUESTIONS:
        requests.register(verb, on_worker(answer, verb))
    for verb in DECISIONS:
        requests.register(verb, on_worker(decide, verb), changes_state=True, remembers=True)
