"""The daemon's life: start, follow, drain."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial

from sidecar.api.arguments import RequestContext
from sidecar.api.registry import OPEN_TO_GUESTS, REQUESTS
from sidecar.daemon.ingest import LogIngester
from sidecar.daemon.monitoring import DaemonState, monitoring
from sidecar.daemon.names import name_servers
from sidecar.daemon.notifying import notifying
from sidecar.daemon.outbox import StoredOutbox
from sidecar.daemon.scheduler import Scheduler, follow
from sidecar.daemon.worker import Worker
from sidecar.messages import FLEET
from sidecar.mqtt import Address, FleetSession, MqttSession, Requests, embedded_broker
from sidecar.owner_token import access_folder, owner_token
from sidecar.pipeline import AGGREGATES
from sidecar.settings import Settings, local_folder, state_of
from sidecar.store import Journal, Store


async def serve(
    logs: Sequence[str],
    settings: Settings,
    *,
    stop: asyncio.Event,
    ready: Callable[[Address], None] | None = None,
    console_url: str | None = None,
) -> None:
    """Follows the logs and publishes until `stop` is set. `ready` is told where the broker is.

    Notifications link to the console at `console_url`, unless the settings name another address.
    """
    servers = name_servers(logs, settings.server)
    folder = local_folder(settings)
    async with AsyncExitStack() as stack:
        store = stack.enter_context(Store(state_of(settings), AGGREGATES))
        store.claim(servers)
        journals = {server: stack.enter_context(Journal(folder, server)) for server in servers}
        token = owner_token(settings)
        if settings.broker:
            address = Address.of(settings)
        else:
            broker = embedded_broker(settings.embedded_port, token, access_folder(settings), OPEN_TO_GUESTS)
            address = await stack.enter_async_context(broker)
        state_cache = store.load()
        secret = settings.feed_secret.get_secret_value().encode() if settings.feed_secret else None
        ingesters = []
        for server, log in servers.items():
            ingesters.append(
                LogIngester(server, log, settings.analysis, state_cache, store, journals[server], secret)
            )
            stack.callback(ingesters[-1].close)
        worker = stack.enter_context(Worker())
        await stack.enter_async_context(notifying(settings, store, servers, worker, console_url))
        pipelines = {ingester.server: ingester.pipeline for ingester in ingesters}

        def heed_erasures() -> None:
            for ingester in ingesters:
                ingester.heed_erasures()

        def requests_of(server: str) -> Requests:
            context = RequestContext(server, store, state_cache, worker, pipelines, folder, heed_erasures)
            return dispatcher(context, token)

        links = {
            server: MqttSession(
                address, server, StoredOutbox(store, server, worker), requests_of(server), polls=False
            )
            for server in servers
        }

        def answered(name: str) -> None:
            """A decision leaves its messages in the outbox of whichever server the case came from."""
            if name in REQUESTS and REQUESTS[name].changes_state:
                for link in links.values():
                    link.wake()

        fleet = FleetSession(address, store.id(), min(servers), requests_of(FLEET), answered)
        scheduler = Scheduler(ingesters, store, state_cache, settings.retention)
        watched = DaemonState(scheduler, ingesters, links, store, worker)
        await stack.enter_async_context(monitoring(settings.metrics, watched))
        await stack.enter_async_context(fleet.serving(stop))
        if ready:
            ready(address)
        await follow(scheduler, links, worker, stop)


def dispatcher(context: RequestContext, token: str | None) -> Requests:
    """Every request that the context's server, or the fleet, answers."""
    is_fleet = context.server == FLEET
    requests = Requests(token, context.server, context.store.id() if is_fleet else None)
    for request in REQUESTS.values():
        if request.fleet or not is_fleet:
            requests.register(
                request.name,
                partial(request.respond, context),
                changes_state=request.changes_state,
                remembers=request.stores_transactions,
            )
    return requests
