"""`sidecar demo`, as a newcomer runs it."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import Request, urlopen

import pytest

from sidecar.demo.recording import CAPTIONS, LEVELS, NEW_NAME, NEWCOMER, OLD_NAME, PACT
from tests.support import needs
from tests.support.command import sidecar
from tests.support.mosquitto import Collector


@contextmanager
def demo(temp, *options, **env):
    with subprocess.Popen(
        [sys.executable, "-m", "sidecar", "demo", *map(str, options)],
        env=os.environ | {"TMPDIR": str(temp), "XDG_STATE_HOME": str(temp), **env},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_shows_and_publishes_all_three_kinds_of_result_and_ends_by_itself(tmp_path):
    port = needs.free_port()
    own_settings = {"SIDECAR_SERVER": "mine", "SIDECAR_STATE": str(tmp_path / "mine")}
    with (
        demo(tmp_path, "--speed", 200, "--embedded-port", port, **own_settings) as process,
        Collector(port, folder=tmp_path / "game-sidecar" / "access") as seen,
    ):
        shown, complaints = process.communicate(timeout=120)

    def last(topic, where):
        return seen.on(f"sidecar/demo/{topic}", where)[-1].payload

    assert (process.returncode, complaints) == (0, "")
    matches = [message.payload for message in seen.on("sidecar/demo/match")]
    assert len(matches) == len(CAPTIONS)

    identity = last("identity/+", lambda payload: payload["player"]["name"] == NEW_NAME)
    assert identity["candidates"][0]["name"] == OLD_NAME

    cases = {message.payload["case"]: message.payload for message in seen.on("sidecar/demo/alerts/+")}
    assert {
        (case["kind"], case["state"], frozenset(player["name"] for player in case["players"]))
        for case in cases.values()
    } == {("alias", "open", frozenset((NEW_NAME, OLD_NAME))), ("pact", "open", frozenset(PACT))}

    [alias] = (case for case in cases.values() if case["kind"] == "alias")
    supporting = {clue["view"] for clue in alias["evidence"]["clues"] if clue["weight"] > 0}
    assert supporting >= {"nickname", "settings", "technique"}

    [team_match] = [match for match in matches if match["players"][0]["team"]]
    declared = {player["name"]: player["team"] for player in team_match["players"]}
    groups = last("teams", lambda payload: payload["match"] == team_match["match"])["groups"]
    assert sorted([declared[player["name"]] for player in group] for group in groups) == [
        ["blue"] * 3,
        ["red"] * 3,
    ]

    def rating(name):
        return last("skill/+", lambda payload: payload["player"]["name"] == name)["rating"]

    assert rating(max(LEVELS, key=LEVELS.get)) > rating(min(LEVELS, key=LEVELS.get))
    assert rating(max(LEVELS, key=LEVELS.get)) > rating(NEWCOMER)

    for said in (
        "bots, sped up 200 times",
        f"-p {port}",
        f"alias alert: {NEW_NAME} is {OLD_NAME}",
        "Clues",
        "pact alert: ",
        "Teams",
        f"{NEWCOMER} is rated",
    ):
        assert said in shown
    assert "sidecar replay" in shown
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_ends_quietly_and_cleans_up_when_asked(tmp_path, ending):
    port = needs.free_port()
    with demo(tmp_path, "--embedded-port", port) as process, Collector(port, guest=True) as seen:
        seen.wait("sidecar/demo/skill/+")
        assert list(tmp_path.iterdir())
        process.send_signal(ending)
        shown, complaints = process.communicate(timeout=30)

    assert (process.returncode, complaints) == (0, "")
    assert "Try next" in shown
    assert list(tmp_path.iterdir()) == []


def test_its_console_takes_decisions_and_stays_for_a_visitor(tmp_path):
    def said(pattern):
        return next(found for line in process.stdout if (found := re.search(pattern, line)))

    def get(path, form=None):
        with urlopen(
            Request(address + path, form, {"Authorization": f"Bearer {token}"}), timeout=60
        ) as response:
            return response.read().decode()

    with demo(tmp_path, "--speed", 1000, "--console-port", 0) as process:
        address = said(r"http://\S+")[0]
        token = sidecar("token", "--state", said(r"sidecar token --state (.*)")[1]).stdout.strip()
        get("/")
        said("stays while you look")
        alert = re.search(r"/alerts/demo/\w+", get("/alerts"))[0]
        about = re.search(r'name="about" value="(.*?)"', get(alert))[1]
        assert "This alert is dismissed" in get(alert, f"action=dismiss&about={about}".encode())
        process.terminate()
        _, complaints = process.communicate(timeout=30)

    assert (process.returncode, complaints) == (0, "")
    assert list(tmp_path.iterdir()) == []


def test_a_taken_port_gets_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with demo(tmp_path, "--embedded-port", port) as process:
            _, complaints = process.communicate(timeout=60)

    assert process.returncode == 2
    [line] = complaints.splitlines()
    assert f"port {port} is taken" in line
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("speed", ["0", "-1", "nan", "fast"])
def test_an_impossible_speed_gets_one_line(tmp_path, speed):
    with demo(tmp_path, "--speed", speed) as process:
        _, complaints = process.communicate(timeout=60)

    assert process.returncode == 2
    [line] = complaints.splitlines()
    assert "--speed" in line
