"""With nothing set up, the owner gets in, and the token goes nowhere else."""

import os
import pty
import re
import socket
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.request import HTTPCookieProcessor, Request, build_opener, urlopen

import pytest

from tests.support import needs
from tests.support.command import COMMAND, native, running, sidecar
from tests.support.invented import free_for_all
from tests.support.mosquitto import Collector
from tests.support.waiting import wait_until

PACT = native(event for seed in range(6) for event in free_for_all(seed, seconds=200, pact=(0, 1)))


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """It has found a pact. Its state is not in the default folder."""
    folder, port = tmp_path_factory.mktemp("owner"), needs.free_port()
    log, state, output = folder / "games.log", folder / "state", folder / "output"
    log.write_bytes(PACT)
    env = {"XDG_STATE_HOME": str(folder / "home"), "SIDECAR_LOG_LEVEL": "debug"}
    command = "run", log, "--state", state, "--embedded-port", port, "--console-port", 0
    with running(*command, output=output, env=env):
        wait_until(lambda: "caught up" in output.read_text(), timeout=90)
        done = sidecar("token", "--state", state)
        assert (done.returncode, done.stderr) == (0, "")
        token = re.fullmatch(r"(\w+)\n", done.stdout)[1]
        yield SimpleNamespace(port=port, state=state, token=token, env=env, output=output)
    assert token not in output.read_text()
    assert f"sidecar token --state {state}\n" in output.read_text()


def console_in(output):
    return wait_until(lambda: re.search(r"console is at (\S+)\n", output.read_text()), timeout=60)[1]


def get(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with urlopen(Request(url, headers=headers), timeout=60) as response:
        return response.read().decode()


def answer(client, verb, **request):
    client.publish(f"sidecar/game/request/{verb}", request)
    return client.wait(f"sidecar/game/response/{verb}")[0].payload


def test_the_token_opens_the_console_and_the_broker_and_decides(daemon):
    alerts = f"{console_in(daemon.output)}/alerts"
    wait_until(lambda: "Marnix" in get(alerts, daemon.token))
    assert "Marnix" not in get(alerts)
    with Collector(daemon.port, username="admin", password=daemon.token) as owner:
        [alert] = answer(owner, "alerts")["data"]
        assert answer(owner, "note", case=alert["case"], note="x", token=daemon.token)["status"] == "ok"


def test_a_matchmaker_needs_none(daemon):
    with Collector(daemon.port, guest=True) as guest:
        assert guest.wait("sidecar/game/status")[0].payload["state"] == "online"
        ids = [each.payload["player"]["id"] for each in guest.wait("sidecar/game/skill/+", count=4)]
        assert answer(guest, "balance", ids=ids[:4])["status"] == answer(guest, "ratings")["status"] == "ok"


@pytest.mark.parametrize("who", ["owner", "owner with another home", "someone else"])
def test_watch_finds_its_way_in_or_says_why_not(daemon, tmp_path, who):
    output, env = tmp_path / "output", daemon.env if who == "owner" else {}
    state = ("--state", daemon.state) if who == "owner with another home" else ()
    with running("watch", "--broker", f"mqtt://127.0.0.1:{daemon.port}", *state, output=output, env=env):
        expected = "only to its owner" if who == "someone else" else "alert [backlog] pact"
        wait_until(lambda: expected in output.read_text(), timeout=60)
    assert ("] pact" in output.read_text()) == (who != "someone else")


@contextmanager
def link_on_a_terminal(*args, env=None):
    screen, terminal = pty.openpty()
    command, env = [*COMMAND, *map(str, args)], os.environ | {"TERM": "xterm", "COLUMNS": "60"} | (env or {})
    with (
        os.fdopen(screen, errors="replace") as lines,
        subprocess.Popen(command, stdout=terminal, env=env) as it,
    ):
        os.close(terminal)
        try:
            yield next(found for line in lines if (found := re.search(r"http://\S+token=\w+", line)))[0]
        finally:
            it.terminate()


def page_after(link, path):
    browser = build_opener(HTTPCookieProcessor())
    with browser.open(f"{link}&next={path}", timeout=60) as response:
        return response.read().decode()


def test_a_console_on_its_own_finds_the_daemons_token(daemon):
    command = "console", "--broker", f"mqtt://127.0.0.1:{daemon.port}", "--port", 0
    with link_on_a_terminal(*command, env=daemon.env) as link:
        assert link.endswith(daemon.token)
        wait_until(lambda: "Marnix" in page_after(link, "/alerts"))


@pytest.mark.parametrize("command", ["run", "demo"])
def test_a_terminal_gets_a_link_that_signs_in(tmp_path, command):
    own = (tmp_path / "games.log", "--state", tmp_path / "state") if command == "run" else ()
    with link_on_a_terminal(command, *own, "--embedded-port", 0, "--console-port", 0) as link:
        assert "Sign out" in page_after(link, "/")


@pytest.mark.parametrize("command", ["watch", "console", "doctor"])
def test_another_broker_is_sent_no_login(daemon, tmp_path, command):
    (tmp_path / "games.log").write_bytes(PACT[:5000])
    own = {"watch": (), "console": ("--port", 0), "doctor": (tmp_path / "games.log",)}[command]
    with socket.create_server(("127.0.0.1", 0)) as other:
        other.settimeout(60)
        where = "--broker", f"mqtt://127.0.0.1:{other.getsockname()[1]}", "--state", daemon.state
        output = tmp_path / "output"
        with running(command, *own, *where, output=output, env=daemon.env), other.accept()[0] as connection:
            connect = connection.recv(1000)
    flags = connect.partition(b"MQTT")[2][1]
    assert flags & 0xC0 == 0  # neither a user name nor a password
