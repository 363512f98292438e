"""Real daemons over made-up stores, and a client of the console that is linked to them."""

import asyncio
import re
from contextlib import asynccontextmanager, contextmanager, suppress
from html import unescape

from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from sidecar.console.web.app import build_app
from sidecar.console.web.gateway import GATEWAY, Gateway
from sidecar.console.web.pages.common import Visitor, admit
from sidecar.ids import digest
from sidecar.messages import Alert, Player
from sidecar.mqtt import Address
from sidecar.pipeline import AGGREGATES, Step
from sidecar.records import Case
from sidecar.store import Store
from tests.api.parts import id_of, play
from tests.support.command import running
from tests.support.stored import commit_step
from tests.support.waiting import wait_until

TOKEN = "a-token-that-is-long-enough"
ADMIN = Visitor(can_decide=True, name="Ada")
MODERATOR = Visitor(why_not="Ask the admin for the token.")
HOSTILE = '<img src=x onerror=alert(1)>"'
_FIGHTS = {
    "expected": 9.0,
    "seen": 1,
    "matches": [{"match": "m", "map": "arena", "expected": 9.0, "seen": 1}],
}


def alert(kind, *names, server="east", **fields):
    """Written out, so that no test depends on how sure an analysis is."""
    return Alert(
        **{
            "server": server,
            "kind": kind,
            "case": digest(kind, *names),
            "revision": 1,
            "state": "open",
            "players": [Player(id=id_of(name), name=name, verified=True) for name in names],
            "p": 0.9,
            "reason": f"It is about {' and '.join(names)}.",
            "evidence": _FIGHTS if kind == "pact" else {},
        }
        | fields
    )


def fill(state, matches, alerts):
    with Store(state, AGGREGATES) as store:
        play(store, store.load(), *matches)
        for each in alerts:
            commit_step(store, Step([], [Case(each)]), server=each.server, send=False)


@contextmanager
def daemon(state, server, broker=None, folder=None):
    """Yields its broker's URL. Its files go in `folder`, or beside the state."""
    folder = folder or state.parent
    log, output = folder / f"{server}.log", folder / f"{server}.out"
    log.touch()
    where = ("--broker", broker) if broker else ("--embedded-port", 0)
    command = ("run", log, "--server", server, "--state", state, "--no-console", *where)
    with running(*command, output=output, env={"SIDECAR_ADMIN_TOKEN": TOKEN}):
        yield broker or wait_until(lambda: re.search(r"mqtt://127\.0\.0\.1:\d+", output.read_text()))[0]


@asynccontextmanager
async def console(broker, *servers, visitor=ADMIN, token=TOKEN):
    """Waits until the servers are online."""

    @web.middleware
    async def guard(request, handler):
        admit(request, visitor)
        return await handler(request)

    gateway = Gateway(Address.parse(broker), None, token)
    linked = asyncio.create_task(gateway.run())
    try:
        async with asyncio.timeout(60):
            while not all((it := gateway.servers.get(each)) and it.online and it.health for each in servers):
                await asyncio.sleep(0.01)
        async with TestClient(TestServer(build_app(gateway, [guard]))) as client:
            yield client
    finally:
        linked.cancel()
        with suppress(asyncio.CancelledError):
            await linked


def gateway_of(client):
    return client.app[GATEWAY]


async def get(client, path, status=200):
    response = await client.get(path)
    assert response.status == status, words(await response.text())
    return await response.text()


async def post(client, path, status=303, **fields):
    """The page that the browser ends on."""
    response = await client.post(path, data=fields, allow_redirects=False)
    assert response.status == status, words(await response.text())
    return await get(client, response.headers["Location"]) if status == 303 else await response.text()


def hidden(html):
    """What the page's forms send besides the button and the note."""
    found = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)">', html)
    return {name: unescape(value) for name, value in found}


async def press(client, path, action, status=303, **fields):
    """Opens the page, and presses a button on it."""
    return await post(client, path, status, **hidden(await get(client, path)), action=action, **fields)


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", html)).split())


def buttons(html):
    return re.findall(r"<button[^>]*>([^<]*)</button>", html)


def typed(html):
    return unescape(re.search(r"<textarea[^>]*>(.*?)</textarea>", html, re.DOTALL)[1])
