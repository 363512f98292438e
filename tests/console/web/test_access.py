"""Who gets in, over real HTTP on loopback. The pages are stand-ins, so that no daemon is needed."""

import asyncio
import socket
import time
from contextlib import AsyncExitStack, suppress
from urllib.parse import parse_qs, urlsplit

import aiohttp
import pytest
from aiohttp import web

from sidecar.console.web import app as serving
from sidecar.console.web import auth, connections, site
from sidecar.console.web.app import build_app
from sidecar.console.web.pages.common import problem, visitor_of
from sidecar.console.web.policy import Policy, Role
from sidecar.errors import SidecarError
from sidecar.mqtt import Address
from sidecar.owner_token import owner_token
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
        self.always = {}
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
            method,
            self.site.address + path,
            headers=self.always | (headers or {}),
            data=form or None,
            allow_redirects=False,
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

        async def start(admin=ADMIN, *, own_daemon=True, **chosen):
            console = Console()
            monkeypatch.setattr(serving, "build_app", console.build)
            console.stack, console.broker = stack, Address(port=no_broker.getsockname()[1])
            console.site = site.Site(settings(admin, **chosen), own_daemon=own_daemon)
            await stack.enter_async_context(console.site.serving(console.broker, None))
            session = aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar())
            console.session = await stack.enter_async_context(session)
            return console

        yield start


@pytest.fixture
async def console(start):
    """One to which every request brings the token."""
    console = await start()
    console.always = bearer(ADMIN)
    return console


async def drained(reader):
    """All that arrives before the console hangs up."""
    received = bytearray()
    with suppress(ConnectionError):
        async with asyncio.timeout(8):  # sooner than an idle connection is closed anyway
            while chunk := await reader.read(1 << 20):
                received += chunk
    return bytes(received)


@pytest.mark.parametrize("own_daemon", [True, False])
async def test_with_nothing_set_only_the_owners_token_gets_in(start, own_daemon):
    console = await start(None, own_daemon=own_daemon)
    assert (await console.look(), await console.decide()) == (303, False)
    assert not await console.decide(bearer(""))
    assert await console.decide(bearer(owner_token(settings())))


async def test_the_name_given_at_sign_in_is_the_one_that_decides(start):
    console = await start(ADMIN)
    assert await console.decide(await console.sign_in(f" {ADMIN} ", name=" Åda\u202e;\n L "))
    assert await console.decide(bearer(ADMIN))
    assert console.decided == ["Åda; L", "script"]


async def test_the_link_signs_in_and_leaves_the_token_out_of_the_address(start):
    console = await start(ADMIN)
    answer = await console.send("GET", f"/sign-in?token={ADMIN}")
    [cookie] = answer.cookies.values()
    assert (answer.status, answer.headers["Location"]) == (303, "/")
    assert await console.decide({"Cookie": f"{cookie.key}={cookie.value}"})
    wrong = await console.send("GET", "/sign-in?token=not-the-one")
    assert (wrong.status, dict(wrong.cookies), "not-the-one" in wrong.page) == (403, {}, False)


async def test_signing_out_ends_every_copy_of_that_cookie_and_no_other(start):
    console, neighbour = await start(ADMIN, url=PUBLIC), await start(ADMIN, url=PUBLIC)
    copy, other = await console.sign_in(ADMIN, PROXIED), await console.sign_in(ADMIN, PROXIED)
    assert await neighbour.look(copy) == 200
    await console.send("POST", "/sign-out", copy)
    for each in (console, neighbour, await start(ADMIN, url=PUBLIC)):
        assert (await each.look(copy), await each.decide(copy), await each.look(other)) == (303, False, 200)


async def test_a_cookie_that_was_never_given_out_is_no_way_to_try_a_token(start):
    console = await start(ADMIN, url=PUBLIC)
    made = {"Cookie": f"sidecar={auth.issue(ADMIN.encode(), 'Bo')}"}
    assert await console.look(PROXIED | made) == 303


def test_sessions_are_bounded_and_work_without_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(auth, "MOST_SESSIONS", 3)
    (tmp_path / "file").touch()
    for folder in (tmp_path / "sessions", tmp_path / "file" / "sessions"):
        kept = auth.Sessions(folder)
        for cookie in "abcde":
            kept.begin(cookie)
        live = [cookie for cookie in "abcde" if cookie in kept]
        assert len(live) == 3
        kept.end(live[0])
        assert [cookie for cookie in "abcde" if cookie in kept] == live[1:]


@pytest.mark.parametrize("chosen", [{}, {"url": PUBLIC}, {"read_token": READER}])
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


def test_a_cookie_expires_and_cannot_be_edited(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1e9)
    tokens, cookie = {Role.ADMIN: b"a", Role.READER: b"r"}, auth.issue(b"r", "Åda")
    for at in range(len(cookie) - 1):  # the last character of base64 has bits to spare
        for letter in "0é":
            assert cookie[at] == letter or not auth.holder(cookie[:at] + letter + cookie[at + 1 :], tokens)
    monkeypatch.setattr(time, "time", lambda: 1e9 + auth.LIFE_S)
    assert auth.holder(cookie, tokens) == (Role.READER, "Åda")
    monkeypatch.setattr(time, "time", lambda: 1e9 + auth.LIFE_S + 1)
    assert auth.holder(cookie, tokens) is None


async def test_signing_in_leads_only_to_the_consoles_own_pages(start):
    console = await start(ADMIN)
    own = "/alerts/eu/c-1?kind=pact"
    for onward in (own, "//example.org", "/\\example.org", "/\t/example.org", PUBLIC, "/a\r\nX: y", "/a\n"):
        answer = await console.send("POST", "/sign-in", token=ADMIN, name="Ada", next=onward)
        assert answer.headers["Location"] == (own if onward == own else "/")


@pytest.mark.parametrize("way", ["form", "bearer", "link"])
async def test_wrong_tokens_are_slowed_however_they_come_and_nobody_else_is(start, way):
    console = await start(ADMIN, url=PUBLIC)
    signed_in = await console.sign_in(ADMIN, PROXIED)

    async def offer(token, headers=PROXIED):
        if way == "form":
            return (await console.send("POST", "/sign-in", headers, token=token, name="Bo")).status
        if way == "link":
            return (await console.send("GET", f"/sign-in?token={token}", headers)).status
        return await console.look(headers | bearer(token))

    assert 429 not in [await offer(f"wrong-{count}") for count in range(auth.FREE_GUESSES)]
    assert await offer(ADMIN) == 429
    assert await offer(ADMIN, PROXIED | {"X-Forwarded-For": "192.0.2.9, 192.0.2.7"}) == 429
    assert await offer(ADMIN, PROXIED | {"X-Forwarded-For": "192.0.2.8"}) == (200 if way == "bearer" else 303)
    assert await console.look(signed_in) == 200


def test_guesses_from_many_networks_are_bounded_and_forgiven(monkeypatch):
    monkeypatch.setattr(auth, "MOST_GUESSES", 20)
    limiter, now = auth.LoginLimiter(), time.time()
    for client in range(20):
        assert limiter.wait_s(f"2001:db8:{client:x}::1") == 0
        limiter.missed(f"2001:db8:{client:x}::1")
    assert limiter.wait_s("192.0.2.1") > 0
    monkeypatch.setattr(time, "time", lambda: now + 120)
    assert limiter.wait_s("192.0.2.1") == 0


@pytest.mark.parametrize(
    ("guesser", "same", "other"),
    [("::ffff:192.0.2.1", "192.0.2.1", "::ffff:192.0.2.2"), ("2001:db8::1", "2001:db8::2", "2001:db8:1::1")],
)
def test_guesses_are_counted_by_network(guesser, same, other):
    limiter = auth.LoginLimiter()
    for _ in range(auth.FREE_GUESSES):
        limiter.missed(guesser)
    assert limiter.wait_s(same) > 0 == limiter.wait_s(other)


async def test_it_answers_through_a_tunnel_and_to_no_other_name(console):
    for host in ("localhost:9000", "127.0.0.1:9000", "[::1]:9000"):
        assert await console.decide({"Host": host, "Origin": f"http://{host}"})
    for host in ("example.org", "localhost.example.org", "127.0.0.1.example.org", "a@localhost", "192.0.2.1"):
        answer = await console.send("GET", "/look", {"Host": host})
        assert (answer.status, "mqtt://" in answer.page) == (403, False)


async def test_no_other_origin_can_post(console):
    assert await console.decide({"Origin": console.site.address, "Sec-Fetch-Site": "same-origin"})
    for origin in ("null", "", "http://127.0.0.1:1", "https://example.org"):
        assert not await console.decide({"Origin": origin})
    for place in ("same-site", "cross-site"):
        assert not await console.decide({"Sec-Fetch-Site": place})


async def test_every_kind_of_response_is_protected(console):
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


async def test_a_browser_that_stalls_is_dropped(console, monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE_S", 0.3)
    head = f"Host: localhost\r\nAuthorization: Bearer {ADMIN}\r\n".encode()
    form = b"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 9\r\n\r\nnote="
    not_reading, _ = await console.connect(b"GET /large HTTP/1.1\r\n" + head + b"\r\n")
    assert b"200" in await not_reading.readline()
    for sent in (b"", b"GET /look HTTP/1.1\r\nHo", b"POST /decide HTTP/1.1\r\n" + head + form):
        reader, _ = await console.connect(sent)
        assert await drained(reader) == b""
    assert len(await drained(not_reading)) < 32 << 20
    assert console.decided == []


async def test_idle_connections_make_room_for_a_working_one(console, monkeypatch):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 4)
    idle = [(await console.connect())[0] for _ in range(10)]
    assert await console.look() == 200
    assert [await drained(reader) for reader in idle[:7]] == [b""] * 7
    assert not any(reader.at_eof() for reader in idle[7:])


async def test_only_so_many_requests_are_in_flight(console):
    slow = [asyncio.create_task(console.send("GET", "/slow")) for _ in range(connections.MOST_REQUESTS + 1)]
    [refused], _ = await asyncio.wait(slow, return_when=asyncio.FIRST_COMPLETED)
    assert (refused.result().status, console.waiting) == (503, connections.MOST_REQUESTS)
    console.release.set()
    await asyncio.gather(*slow)
    assert await console.look() == 200


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [
        (settings(" "), "blank"),
        (settings(read_token=" "), "blank"),
        (settings("hunter2", host="::"), "admin_token needs at least 16"),
        (settings("hunter2", host="192.0.2.1"), "admin_token needs at least 16"),
        (settings("hunter2", url=PUBLIC), "admin_token needs at least 16"),
        (settings(ADMIN, host="0.0.0.0", read_token="hunter2"), "read_token needs at least 16"),
        (settings("hunter2", read_token="hunter2 "), "the same"),
        (settings(ADMIN, url="https://example.org:port"), "console.url"),
    ],
)
def test_settings_that_would_let_strangers_in_are_refused(chosen, cause):
    with pytest.raises(SidecarError, match=cause) as error:
        Policy.of(chosen, owner_token(chosen))
    assert "hunter2" not in str(error.value)


def test_beyond_loopback_it_answers_to_addresses_and_its_own_names():
    policy = Policy.of(settings(ADMIN, host="0.0.0.0", url="https://Bücher.example:443/"), ADMIN)
    assert (policy.exposed, policy.origin) == (True, "https://xn--bcher-kva.example")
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
