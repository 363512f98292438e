"""Who gets in, over real HTTP on loopback. The pages are stand-ins, so that no daemon is needed."""

import asyncio
import socket
import time
from contextlib import AsyncExitStack, suppress
from urllib.parse import parse_qs, urlsplit

import aiohttp
import pytest
from aiohttp import web

from sidecar.bus import Address
from sidecar.console.web import connections, guesses, passes, serving, site
from sidecar.console.web.app import build_app
from sidecar.console.web.policy import Policy, Role
from sidecar.console.web.rendering import problem
from sidecar.console.web.visitor import visitor_of
from sidecar.errors import SidecarError
from sidecar.settings import Settings

ADMIN, READER = "admin-0123456789abcdef", "reader-0123456789abcdef"
PUBLIC = "https://console.example.org"
PROXIED = {"Host": "console.example.org", "X-Forwarded-For": "192.0.2.7"}


def settings(admin=None, **console):
    return Settings(admin_token=admin, console={"port": 0} | console)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Console:
    def __init__(self):
        self.decided, self.waiting, self.release = [], 0, asyncio.Event()

    def build(self, gateway, guards):
        app = build_app(gateway, guards)
        app.router.add_get("/look", self._look)
        app.router.add_post("/decide", self._decide)
        app.router.add_get("/large", self._large)
        app.router.add_get("/slow", self._slow)
        app.router.add_get("/broken", self._broken)
        return app

    async def _look(self, request):
        return problem(request, 200, "Members only", visitor_of(request).why_not)

    async def _decide(self, request):
        self.decided.append(visitor_of(request).name)
        raise web.HTTPSeeOther("/look")

    async def _large(self, _request):
        return web.Response(body=bytes(32 << 20))

    async def _slow(self, _request):
        self.waiting += 1
        await self.release.wait()
        return web.Response()

    async def _broken(self, _request):
        raise ZeroDivisionError

    async def send(self, method, path, headers=None, **form):
        async with self.session.request(
            method, self.site.address + path, headers=headers, data=form or None, allow_redirects=False
        ) as response:
            response.page = await response.text()
            return response

    async def look(self, headers=None):
        return (await self.send("GET", "/look", headers)).status

    async def decide(self, headers=None):
        before = len(self.decided)
        status = (await self.send("POST", "/decide", headers, note="x")).status
        assert (len(self.decided) > before) == (status == 303)
        return status == 303

    async def sign_in(self, token, headers=None, name="Ada"):
        [cookie] = (await self.send("POST", "/sign-in", headers, token=token, name=name)).cookies.values()
        return {"Cookie": f"{cookie.key}={cookie.value}"} | (headers or {})

    async def connect(self, sent=b""):
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(self.site.address).port)
        self.stack.callback(lambda: writer.transport.abort())  # a writer that nobody holds hangs up
        writer.write(sent)
        return reader, writer


@pytest.fixture
async def start(monkeypatch):
    async with AsyncExitStack() as stack:
        no_broker = stack.enter_context(socket.socket())
        no_broker.bind(("127.0.0.1", 0))

        async def start(admin=None, *, own_daemon=True, **chosen):
            console = Console()
            monkeypatch.setattr(serving, "build_app", console.build)
            console.stack, console.broker = stack, Address(port=no_broker.getsockname()[1])
            console.site = site.Site(settings(admin, **chosen), own_daemon=own_daemon)
            await stack.enter_async_context(console.site.serving(console.broker, None))
            session = aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar())
            console.session = await stack.enter_async_context(session)
            return console

        yield start


async def drained(reader):
    """All that arrives before the console hangs up."""
    received = bytearray()
    with suppress(ConnectionError):
        async with asyncio.timeout(8):  # sooner than an idle connection is closed anyway
            while chunk := await reader.read(1 << 20):
                received += chunk
    return bytes(received)


async def test_without_tokens_the_machine_decides_on_its_own_daemon_and_a_proxy_gets_nothing(start):
    console = await start()
    assert await console.decide()
    assert len(console.site.settings.admin_token.get_secret_value()) >= 32
    for proxied in ({"X-Forwarded-For": "127.0.0.1"}, {"Forwarded": "for=192.0.2.7"}):
        assert (await console.look(proxied), await console.decide(proxied)) == (403, False)
    assert not await console.decide(bearer(""))


async def test_a_console_on_its_own_without_a_token_only_looks_and_says_what_to_set(start):
    console = await start(own_daemon=False)
    assert (await console.look(), await console.decide()) == (200, False)
    assert "admin_token" in (await console.send("POST", "/decide")).page


async def test_with_an_admin_token_the_machine_looks_and_signs_in_to_decide(start):
    console = await start(ADMIN)
    assert (await console.look(), await console.decide()) == (200, False)
    assert await console.look({"X-Forwarded-For": "192.0.2.7"}) == 303
    assert await console.decide(await console.sign_in(f" {ADMIN} ", name=" Åda\u202e;\n L "))
    assert await console.decide(bearer(ADMIN))
    assert console.decided == ["Åda; L", "script"]


@pytest.mark.parametrize("chosen", [{"url": PUBLIC}, {"read_token": READER}])
async def test_a_stranger_gets_the_sign_in_page_and_static_files_and_learns_nothing(start, chosen):
    console = await start(ADMIN, **chosen)
    assert str(console.broker) in (await console.send("GET", "/look", bearer(ADMIN))).page
    for path in ("/", "/look?a=1&b=2", "/players.csv", "/missing", "/static/missing", "/sign-out"):
        answer = await console.send("GET", path)
        onward = urlsplit(answer.headers["Location"])
        assert (answer.status, onward.path, parse_qs(onward.query)) == (303, "/sign-in", {"next": [path]})
    assert (await console.send("GET", f"/look?token={ADMIN}")).status == 303
    answers = [
        await console.send("GET", "/static/console.css"),
        await console.send("GET", "/sign-in"),
        await console.send("POST", "/sign-in", token="not-the-one", name="Ada"),
        await console.send("POST", "/sign-in", token=ADMIN, name=" "),
        await console.send("POST", "/decide"),
        await console.send("GET", "/look", bearer("not-the-one")),
    ]
    assert [answer.status for answer in answers] == [200, 200, 403, 400, 401, 401]
    for answer in answers:
        assert not any(secret in answer.page for secret in ("mqtt://", ADMIN, "not-the-one"))
        assert not answer.cookies


async def test_the_read_only_token_never_decides(start):
    console = await start(ADMIN, read_token=READER)
    for credentials in (bearer(READER), await console.sign_in(READER)):
        assert (await console.look(credentials), await console.decide(credentials)) == (200, False)


async def test_the_cookie_outlives_a_restart_but_not_its_token(start):
    first, again, changed = [await start(token, url=PUBLIC) for token in (ADMIN, ADMIN, ADMIN + "2")]
    signed_in = await first.sign_in(ADMIN, PROXIED)
    assert ADMIN not in signed_in["Cookie"]
    assert await again.decide(signed_in | {"Origin": PUBLIC})
    refused = await changed.send("GET", "/look", signed_in)
    assert (refused.status, refused.cookies["sidecar"]["max-age"]) == (303, "0")
    assert (await first.send("POST", "/sign-out", signed_in)).cookies["sidecar"]["max-age"] == "0"


async def test_the_cookie_is_kept_from_scripts_plain_http_and_other_consoles(start):
    one, other = await start(ADMIN, url=PUBLIC), await start(ADMIN)
    [public], [local], [neighbour] = [
        (await console.send("POST", "/sign-in", headers, token=ADMIN, name="Ada")).cookies.values()
        for console, headers in ((one, PROXIED), (one, None), (other, None))
    ]
    assert (public["httponly"], public["samesite"], public["secure"]) == (True, "Lax", True)
    assert not local["secure"]
    assert local.key != neighbour.key


def test_a_cookie_expires_and_cannot_be_edited():
    tokens, cookie = {Role.ADMIN: b"a", Role.READER: b"r"}, passes.issue(b"r", "Åda", 0)
    assert passes.holder(cookie, tokens) == (Role.READER, "Åda")
    assert passes.is_current(cookie, passes.LIFE_S - 1)
    assert not passes.is_current(cookie, passes.LIFE_S)
    for at in range(len(cookie)):
        for letter in "0é":
            assert cookie[at] == letter or not passes.holder(cookie[:at] + letter + cookie[at + 1 :], tokens)


async def test_signing_in_leads_only_to_the_consoles_own_pages(start):
    console = await start(ADMIN)
    own = "/alerts/eu/c-1?kind=pact"
    for onward in (own, "//example.org", "/\\example.org", "/\t/example.org", PUBLIC, "/a\r\nX: y", "/a\n"):
        answer = await console.send("POST", "/sign-in", token=ADMIN, name="Ada", next=onward)
        assert answer.headers["Location"] == (own if onward == own else "/")


@pytest.mark.parametrize("way", ["form", "bearer", "cookie"])
async def test_wrong_tokens_are_slowed_however_they_come_and_nobody_else_is(start, way):
    console = await start(ADMIN, url=PUBLIC)
    signed_in = await console.sign_in(ADMIN, PROXIED)

    async def offer(token, headers=PROXIED):
        if way == "form":
            return (await console.send("POST", "/sign-in", headers, token=token, name="Bo")).status
        cookie = {"Cookie": f"sidecar={passes.issue(token.encode(), 'Bo', time.time())}"}
        return await console.look(headers | (cookie if way == "cookie" else bearer(token)))

    assert 429 not in [await offer(f"wrong-{count}") for count in range(guesses.FREE_GUESSES)]
    assert await offer(ADMIN) == 429
    assert await offer(ADMIN, PROXIED | {"X-Forwarded-For": "192.0.2.9, 192.0.2.7"}) == 429
    assert await offer(ADMIN, PROXIED | {"X-Forwarded-For": "192.0.2.8"}) == (303 if way == "form" else 200)
    assert await console.look(signed_in) == 200


def test_the_table_of_guessers_is_bounded_and_forgives():
    table = guesses.Guesses()
    for client in range(2 * guesses.MOST_CLIENTS):
        table.missed(f"2001:db8:{client:x}::1", 0)
    assert len(table) == guesses.MOST_CLIENTS + 1
    assert table.wait_s("192.0.2.1", 0) > 0
    assert table.wait_s("192.0.2.1", guesses.PAUSE_S + 1) == 0


def test_addresses_from_a_dual_stack_proxy_are_told_apart():
    table = guesses.Guesses()
    for _ in range(guesses.FREE_GUESSES):
        table.missed("::ffff:192.0.2.1", 0)
    assert table.wait_s("192.0.2.1", 0) > 0 == table.wait_s("::ffff:192.0.2.2", 0)


async def test_it_answers_through_a_tunnel_and_to_no_other_name(start):
    console = await start()
    for host in ("localhost:9000", "127.0.0.1:9000", "[::1]:9000"):
        assert await console.decide({"Host": host, "Origin": f"http://{host}"})
    for host in ("example.org", "localhost.example.org", "127.0.0.1.example.org", "a@localhost", "192.0.2.1"):
        answer = await console.send("GET", "/look", {"Host": host})
        assert (answer.status, "mqtt://" in answer.page) == (403, False)


async def test_no_other_origin_can_post(start):
    console = await start()
    assert await console.decide({"Origin": console.site.address, "Sec-Fetch-Site": "same-origin"})
    for origin in ("null", "", "http://127.0.0.1:1", "https://example.org"):
        assert not await console.decide({"Origin": origin})
    for place in ("same-site", "cross-site"):
        assert not await console.decide({"Sec-Fetch-Site": place})


async def test_every_kind_of_response_is_protected(start):
    console = await start()
    unchanged = {"If-None-Match": (await console.send("GET", "/static/live.js")).headers["ETag"]}
    answers = [
        await console.send("GET", "/look"),
        await console.send("POST", "/decide"),
        await console.send("GET", "/static/live.js", unchanged),
        await console.send("GET", "/look", {"Host": "example.org"}),
        await console.send("GET", "/missing"),
        await console.send("GET", "/decide"),
        await console.send("POST", "/decide", note="x" * 40_000),
        await console.send("POST", "/decide", {"Content-Type": "text/plain"}, note="x"),
        await console.send("GET", "/broken"),
    ]
    assert [answer.status for answer in answers] == [200, 303, 304, 403, 404, 405, 413, 415, 500]
    for answer in answers:
        rules = answer.headers["Content-Security-Policy"]
        assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(rules.split("; "))
        assert "unsafe" not in rules
        names = ("X-Content-Type-Options", "Cache-Control", "Referrer-Policy")
        assert [answer.headers[name] for name in names] == ["nosniff", "no-store", "same-origin"]


async def test_a_garbled_request_is_neither_echoed_nor_logged(start, capfd, caplog):
    console = await start(ADMIN)
    reader, _ = await console.connect(f"GET / HTTP/1.1\r\nAuthorization Bearer {ADMIN}\r\n\r\n".encode())
    answer = (await drained(reader)).decode()
    assert " 400 " in answer
    assert "default-src 'none'" in answer
    assert ADMIN not in answer + caplog.text + "".join(capfd.readouterr())


async def test_a_browser_that_stalls_is_dropped(start, monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE_S", 0.3)
    console = await start()
    form = b"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 9\r\n\r\nnote="
    not_reading, _ = await console.connect(b"GET /large HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert b"200" in await not_reading.readline()
    for sent in (b"", b"GET /look HTTP/1.1\r\nHo", b"POST /decide HTTP/1.1\r\nHost: localhost\r\n" + form):
        reader, _ = await console.connect(sent)
        assert await drained(reader) == b""
    assert len(await drained(not_reading)) < 32 << 20
    assert console.decided == []


async def test_idle_connections_make_room_for_a_working_one(start, monkeypatch):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 4)
    console = await start()
    idle = [(await console.connect())[0] for _ in range(10)]
    assert await console.look() == 200
    assert [await drained(reader) for reader in idle[:7]] == [b""] * 7
    assert not any(reader.at_eof() for reader in idle[7:])


async def test_only_so_many_requests_are_in_flight(start):
    console = await start()
    slow = [asyncio.create_task(console.send("GET", "/slow")) for _ in range(connections.MOST_REQUESTS + 1)]
    [refused], _ = await asyncio.wait(slow, return_when=asyncio.FIRST_COMPLETED)
    assert (refused.result().status, console.waiting) == (503, connections.MOST_REQUESTS)
    console.release.set()
    await asyncio.gather(*slow)
    assert await console.look() == 200


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [
        (settings(host="0.0.0.0"), "needs a token"),
        (settings(host="::"), "needs a token"),
        (settings(host="192.0.2.1"), "needs a token"),
        (settings(url=PUBLIC), "needs a token"),
        (settings("hunter2", url=PUBLIC), "admin_token needs at least 16"),
        (settings(ADMIN, host="0.0.0.0", read_token="hunter2"), "read_token needs at least 16"),
        (settings("hunter2", read_token="hunter2 "), "the same"),
        (settings(ADMIN, url="https://example.org:port"), "console.url"),
    ],
)
def test_settings_that_would_let_strangers_in_are_refused(chosen, cause):
    with pytest.raises(SidecarError, match=cause) as error:
        Policy.of(chosen, own_daemon=True)
    assert "hunter2" not in str(error.value)


def test_beyond_loopback_it_answers_to_addresses_and_its_own_names():
    policy = Policy.of(settings(ADMIN, host="0.0.0.0", url="https://Bücher.example:443/"), own_daemon=True)
    assert (policy.lets_locals_look, policy.origin) == (False, "https://xn--bcher-kva.example")
    assert all(map(policy.answers_to, ("192.0.2.1:8470", "xn--bcher-kva.example", socket.gethostname())))
    assert not policy.answers_to("example.org")


def test_a_taken_port_is_an_error_only_if_it_was_asked_for(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(site, "DEFAULT_PORT", port)
        with pytest.raises(SidecarError, match=f"port {port} is taken.*--console-port"):
            site.Site(settings(port=port), own_daemon=True)
        elsewhere = site.Site(settings(port=None), own_daemon=True)
        elsewhere.close()
    usual = site.Site(settings(port=None), own_daemon=True)
    usual.close()
    assert usual.address == f"http://127.0.0.1:{port}" != elsewhere.address


async def test_a_console_that_fails_leaves_its_daemon_running(monkeypatch):
    failed = asyncio.Event()

    async def fail(_gateway):
        failed.set()
        raise ZeroDivisionError

    monkeypatch.setattr(serving.Gateway, "run", fail)
    place, broker = site.Site(settings(), own_daemon=True), asyncio.Future()
    broker.set_result(Address(port=urlsplit(place.address).port))
    async with place.beside_daemon(broker, "s"):
        await failed.wait()
        await asyncio.sleep(0.1)
        assert not asyncio.current_task().cancelling()
