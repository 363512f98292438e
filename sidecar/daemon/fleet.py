"""The requests that any daemon of a store may answer, because they draw on the store alone."""

from collections.abc import Mapping
from functools import partial

from sidecar.api.ratings import fleet_ratings
from sidecar.api.verbs import DECISIONS, QUESTIONS
from sidecar.daemon.admin_verbs import register_admin_verbs
from sidecar.daemon.verbs import register_rating_verbs
from sidecar.daemon.worker import Worker
from sidecar.messages import FLEET
from sidecar.mqtt import Address, FleetSession, MqttSession, Requests
from sidecar.state import StateCache
from sidecar.store import Store

FLEET_VERBS = ("skill", "ratings", "balance", "lobbies", "difficulty", *QUESTIONS, *DECISIONS)


def fleet_link(
    address: Address,
    token: str,
    store: Store,
    state_cache: StateCache,
    worker: Worker,
    links: Mapping[str, MqttSession],
) -> FleetSession:
    """There is no `forget`: only the process that ran it remembers its transaction."""
    store_id = store.id()
    requests = Requests(token, FLEET, store_id)
    register_rating_verbs(requests, partial(fleet_ratings, store, state_cache), store, state_cache, worker)
    register_admin_verbs(requests, FLEET, store, state_cache, worker)

    def answered(verb: str) -> None:
        if verb in DECISIONS:  # its news is in the outbox of whichever server the case came from
            for link in links.values():
                link.wake()

    return FleetSession(address, store_id, min(links), requests, answered)
