"""From a growing log, through Mosquitto and real `sidecar` processes, to Chromium."""

import re
import threading
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support import needs
from tests.support.browser import chromium, scrolls_sideways, tab
from tests.support.command import native, running, sidecar
from tests.support.invented import free_for_all
from tests.support.mosquitto import Collector, Mosquitto
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.browser, pytest.mark.mosquitto]

NAMES = (
    "<img id=pwn src=x onerror=alert(1)>",
    "\"'></title></svg><svg id=pwn onload=x()>",
    '" id=pwn autofocus onfocus="alert(3)',
    "{{7*7}} \u202eevil <a id=pwn href=//127.0.0.1:1>",
    "W" * 60,
    "=1+1 @everyone مرحبا",
)
SMALL_PHONE = 320
NOTE = "</textarea><b id=pwn>seen it</b>"
PACT = native([event for seed in range(6) for event in free_for_all(seed, NAMES, seconds=200, pact=(0, 1))])
UNFINISHED = native(free_for_all(6, NAMES, seconds=200, pact=(0, 1))[:-1])
IS_OUTLINED = """control => [[control], [control, "::after"], [control.closest("li") ?? control]]
    .some((where) => getComputedStyle(...where).outlineStyle !== "none")"""
ADMIN, READER = "admin-0123456789abcdef", "reader-0123456789abcdef"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def community(tmp_path_factory):
    """A daemon that raised an alert while no console ran, and then a console of its own with both tokens."""
    folder = tmp_path_factory.mktemp("community")
    log, output = folder / "games.log", folder / "output"
    log.touch()
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder))
        env = {
            "SIDECAR_ADMIN_TOKEN": ADMIN,
            "SIDECAR_CONSOLE__READ_TOKEN": READER,
            "SIDECAR_LOG_LEVEL": "debug",
        }
        start = partial(running, output=output, env=env | {"SIDECAR_BROKER": broker.url})
        with Collector(broker.port) as seen:
            stack.enter_context(start("run", log, "--state", folder / "state", "--no-console"))
            seen.wait("sidecar/game/status", timeout=60)
            log.write_bytes(PACT + UNFINISHED)
            case = seen.wait("sidecar/game/alerts/pact", timeout=60)[0].payload["case"]
            seen.wait("sidecar/game/match", count=6, timeout=60)
        assert "http://" not in output.read_text()
        stack.enter_context(start("console", "--port", 0))
        yield SimpleNamespace(address=printed_address(output), alert=f"/alerts/game/{case}", broker=broker)
    assert not any(unwanted in output.read_text() for unwanted in (ADMIN, READER, "Traceback"))


def printed_address(output):
    return wait_until(lambda: re.search(r"console is at (\S+)\n", output.read_text()))[1]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def sign_in(page, path, token):
    page.goto(path)
    page.get_by_label("Your name").fill("Ada")
    page.get_by_label("Token").fill(token)
    button(page, "Sign in").click()
    expect(button(page, "Sign out")).to_be_visible()


def tab_to(page, control):
    expect(control).to_be_visible()
    for _ in range(40):
        page.keyboard.press("Tab")
        if control.evaluate("control => control === document.activeElement"):
            assert control.evaluate(IS_OUTLINED)
            return
    raise AssertionError(f"Tab never reaches {control}")


@contextmanager
def another_site(folder, html):
    (folder / "index.html").write_text(html)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def test_an_alert_appears_is_decided_by_keyboard_and_stays_decided_after_a_restart(browser, tmp_path):
    log, output, port = tmp_path / "games.log", tmp_path / "output", needs.free_port()
    log.touch()
    with Mosquitto(tmp_path) as broker, tab(browser, f"http://127.0.0.1:{port}") as page:
        command = ("run", log, "--state", tmp_path / "state", "--broker", broker.url, "--console-port", port)
        with running(*command, output=output) as daemon:
            address = printed_address(output)
            token = sidecar("token", "--state", tmp_path / "state").stdout.strip()
            page.goto(f"{address}/sign-in?token={token}&next=/alerts")
            expect(page.get_by_text("No open alerts")).to_be_visible()
            page.evaluate("window.neverReloaded = true")
            log.write_bytes(PACT)
            alert = page.get_by_role("link").filter(has_text=NAMES[0])
            expect(alert).to_contain_text(NAMES[1])
            assert page.evaluate("window.neverReloaded")
            wait_until(lambda: output.read_text().count("match ended") == 6)

            tab_to(page, alert)
            page.keyboard.press("Enter")
            tab_to(page, page.get_by_label("Note", exact=True))
            page.keyboard.type(NOTE)
            tab_to(page, button(page, "Confirm"))
            page.keyboard.press("Enter")
            expect(page.get_by_text("This alert is confirmed")).to_be_visible()

            daemon.terminate()
            assert daemon.wait(20) == 0
            expect(page.get_by_text("The console does not answer")).to_be_visible()
        with running(*command, output=output):
            expect(page.get_by_text("The console does not answer")).to_be_hidden()
            address, page = page.url, page.context.new_page()  # the first may be reloading itself just now
            page.goto(address)
            expect(page.get_by_text("This alert is confirmed")).to_be_visible()
            page.get_by_role("link", name="Audit", exact=True).click()
            entry = page.get_by_role("listitem").filter(has_text="Confirmed")
            for said in (NOTE, NAMES[0], "by owner"):
                expect(entry).to_contain_text(said)
            expect(page.locator("#pwn")).to_have_count(0)
    assert "Traceback" not in output.read_text()


def test_every_view_keeps_nicknames_as_text_and_fits_a_phone(browser, community):
    with tab(browser, community.address, width=SMALL_PHONE) as page:
        sign_in(page, "/alerts", ADMIN)
        page.get_by_role("link").filter(has_text=NAMES[0]).click()  # raised before the console started
        page.get_by_label("Note", exact=True).fill(NOTE)
        button(page, "Add note").click()
        expect(page.get_by_role("listitem").filter(has_text=NOTE)).to_be_visible()
        page.goto("/players")
        players = page.locator("tbody a").evaluate_all("links => links.map((link) => link.pathname)")
        assert len(players) == len(NAMES)
        views = ["/servers/game", "/alerts", community.alert, "/players", "/leaderboard", "/audit"]
        for view in ("/", "/sign-in", *views, *players, f"{players[0]}/forget"):
            assert page.goto(view).status == 200, view
            assert view not in views or NAMES[0][:20] in page.locator("main").inner_text(), view
            assert page.locator("#pwn, main script, [onerror], [onfocus]").count() == 0, view
            assert "\u202e" not in page.content(), view
            assert not scrolls_sideways(page), view


@pytest.mark.parametrize("view", ["/servers/game", "/leaderboard"])
def test_a_page_that_is_scrolled_down_shows_that_the_console_is_gone(browser, community, view):
    with tab(browser, community.address, height=300) as page:
        sign_in(page, view, READER)
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        expect(page.get_by_role("navigation", name="Console")).not_to_be_in_viewport()
        page.route("**", lambda route: route.abort())
        expect(page.get_by_text("The console does not answer")).to_be_in_viewport()
        expect(page.locator(".badge.good")).to_have_count(0)


def test_a_moderator_looks_and_cannot_decide(browser, community):
    with tab(browser, community.address) as page:
        sign_in(page, community.alert, READER)
        expect(page.get_by_role("heading", level=1)).to_contain_text(NAMES[0])
        expect(page.get_by_text("read-only token")).to_be_visible()
        expect(button(page, "Dismiss")).to_have_count(0)
        assert page.evaluate("document.cookie") == ""
        dismiss = "fetch(location, {method: 'POST', body: new URLSearchParams({action: 'dismiss'})})"
        assert page.evaluate(f"{dismiss}.then((answer) => answer.status)") == 403
        button(page, "Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        assert "/sign-in" in page.goto(community.alert).url


def test_another_site_can_link_to_an_alert_and_cannot_decide_it(browser, community, tmp_path):
    alert = community.address + community.alert
    form = f'<form method="post" action="{alert}"><button name="action" value="dismiss">Win</button></form>'
    with another_site(tmp_path, f'<a href="{alert}">See</a>{form}') as port:
        # To cookies, another port is the same site, and another name is not.
        neighbour, stranger = f"http://127.0.0.1:{port}", f"http://localhost:{port}"
        with tab(browser, community.address, also=(neighbour, stranger)) as page:
            sign_in(page, "/", ADMIN)
            for site in (neighbour, stranger):
                page.goto(site)
                button(page, "Win").click()
                expect(page.get_by_text("came from another site")).to_be_visible()
            page.goto(stranger)
            page.get_by_role("link", name="See").click()
            expect(button(page, "Dismiss")).to_be_visible()


def test_an_open_page_says_that_the_broker_is_away_and_recovers(browser, community):
    with tab(browser, community.address) as page:
        sign_in(page, "/alerts", READER)
        alert, away = page.get_by_role("link").filter(has_text=NAMES[0]), page.get_by_text("No broker at")
        expect(alert).to_be_visible()
        community.broker.stop()
        try:
            expect(away).to_be_visible()
            expect(alert).to_be_hidden()
        finally:
            community.broker.start()
        expect(alert).to_be_visible()
        expect(away).to_be_hidden()
