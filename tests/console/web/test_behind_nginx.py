"""Sign-in through a real reverse proxy, in front of a real daemon."""

import re
import socket
import ssl
import subprocess
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection, HTTPSConnection
from http.cookies import SimpleCookie
from urllib.parse import urlencode

from tests.support import needs
from tests.support.certificates import Authority
from tests.support.command import native, running, sidecar
from tests.support.invented import free_for_all
from tests.support.waiting import wait_until

PACT = native(event for seed in range(6) for event in free_for_all(seed, seconds=200, pact=(0, 1)))
BARE = "server { listen 443; location / { proxy_pass http://127.0.0.1:8470; } }"


def documented():
    return re.search(r"```nginx\n(.*?)```", (needs.CHECKOUT / "docs/console.md").read_text(), re.DOTALL)[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def proxied(folder, server, port, **env):
    """Yields the owner's token, once the daemon has found a pact. Only addresses and paths are moved."""
    program, console, output = needs.program("nginx"), needs.free_port(), folder / "output"
    server = server.replace("listen 443", f"listen 127.0.0.1:{port}").replace(":8470", f":{console}")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        f"http {{ access_log off; {temporary}\n{server.replace('/etc/ssl', str(folder))} }}"
    )
    (folder / "games.log").write_bytes(PACT)
    state = "--state", folder / "state"
    command = "run", folder / "games.log", *state, "--embedded-port", 0, "--console-port", console
    with ExitStack() as stack:
        stack.enter_context(running(*command, output=output, env=env))
        nginx = stack.enter_context(
            subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"])
        )
        stack.callback(nginx.terminate)
        wait_until(
            lambda: nginx.poll() is not None or (is_listening(port) and "caught up" in output.read_text())
        )
        assert nginx.poll() is None
        yield sidecar("token", *state).stdout.strip()


def send(connection, path, headers=None, **form):
    kind = {"Content-Type": "application/x-www-form-urlencoded"}
    connection.request("POST" if form else "GET", path, urlencode(form) or None, kind | (headers or {}))
    response = connection.getresponse()
    response.page = response.read().decode()
    connection.close()
    return response


def test_a_proxy_that_adds_no_header_lets_nobody_in(tmp_path):
    port = needs.free_port()
    browser = HTTPConnection("127.0.0.1", port, timeout=60)
    with proxied(tmp_path, BARE, port) as token:
        owner = {"Authorization": f"Bearer {token}"}
        alert = wait_until(lambda: re.search(r"/alerts/game/\w+", send(browser, "/alerts", owner).page))[0]
        for path in ("/", "/alerts", alert, "/players", "/players.csv", "/audit"):
            answer = send(browser, path)
            assert (answer.status, answer.headers["Location"].partition("?")[0]) == (303, "/sign-in")
        assert send(browser, alert, action="dismiss").status == 401


def test_the_documented_proxy_signs_in_decides_and_signs_out(tmp_path):
    port, authority = needs.free_port(), Authority(tmp_path)
    authority.issue("console")
    trust = ssl.create_default_context(cafile=authority.cert)
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT  # the test's authority has no key usage
    browser = HTTPSConnection("127.0.0.1", port, timeout=60, context=trust)
    url = f"https://console.example.org:{port}"
    site = {"Host": f"console.example.org:{port}", "Origin": url}
    with proxied(tmp_path, documented(), port, SIDECAR_CONSOLE__URL=url) as token:
        assert send(browser, "/alerts", site).status == 303
        assert send(browser, "/sign-in", site, name="Ada", token="not-the-one").status == 403
        welcome = send(browser, "/sign-in", site, name="Ada", token=token, next="/alerts")
        [cookie] = SimpleCookie(welcome.headers["Set-Cookie"]).values()
        assert (welcome.headers["Location"], cookie["secure"], cookie["httponly"]) == ("/alerts", True, True)

        ada = site | {"Cookie": f"{cookie.key}={cookie.value}"}
        alert = wait_until(lambda: re.search(r"/alerts/game/\w+", send(browser, "/alerts", ada).page))[0]
        hidden = re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', send(browser, alert, ada).page)
        form = dict(hidden) | {"action": "dismiss"}
        assert send(browser, alert, ada | {"Origin": "https://example.org"}, **form).status == 403
        assert send(browser, alert, ada, **form).status == 303
        assert "This alert is dismissed" in send(browser, alert, ada).page
        assert "Ada" in send(browser, "/audit", ada).page.partition("<main")[2]

        assert send(browser, "/sign-out", ada, now="yes").status == 303
        assert send(browser, "/alerts", ada).status == 303
