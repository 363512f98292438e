"""The daemon's life: start, follow, drain."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial

from sidecar.api.ratings import server_ratings
from sidecar.daemon.admin_verbs import register_admin_verbs
from sidecar.daemon.fleet import fleet_link
from sidecar.daemon.ingest import LogIngester
from sidecar.daemon.monitoring import DaemonState, monitoring
from sidecar.daemon.names import name_servers
from sidecar.daemon.notifying import notifying
from sidecar.daemon.outbox import StoredOutbox
from sidecar.daemon.privacy import PrivacyVerbs
from sidecar.daemon.scheduler import Scheduler, follow
from sidecar.daemon.verbs import register_lobby_verb, register_rating_verbs
from sidecar.daemon.worker import Worker
from sidecar.mqtt import Address, MqttSession, Requests, embedded_broker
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
            broker = embedded_broker(settings.embedded_port, token, access_folder(settings))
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
        privacy = PrivacyVerbs(folder, store, state_cache, ingesters, worker)
        links = {}
        for server, ingester in zip(servers, ingesters, strict=True):
            requests = Requests(token, server)
            register_rating_verbs(
                requests, partial(server_ratings, ingester.pipeline), store, state_cache, worker
            )
            register_lobby_verb(requests, ingester.pipeline, worker)
            register_admin_verbs(requests, server, store, state_cache, worker)
            privacy.register(requests)
            outbox = StoredOutbox(store, server, worker)
            links[server] = MqttSession(address, server, outbox, requests, polls=False)
        scheduler = Scheduler(ingesters, store, state_cache, settings.retention)
        watched = DaemonState(scheduler, ingesters, links, store, worker)
        await stack.enter_async_context(monitoring(settings.metrics, watched))
        await stack.enter_async_context(
            fleet_link(address, token, store, state_cache, worker, links).serving(stop)
        )
        if ready:
            ready(address)
        await follow(scheduler, links, worker, stop)
