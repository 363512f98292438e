"""A matchmaker gets every rating, however many retained messages its broker would drop."""

import pytest

from sidecar.events import Join, Kill, MatchEnd, MatchStart
from sidecar.ids import name_id
from tests.integration.fleet.parts import ask
from tests.support.command import native, running, sidecar
from tests.support.mosquitto import Collector, Mosquitto

pytestmark = pytest.mark.mosquitto

NAMES = [f"Visitor{n}" for n in range(1500)]
LOBBY = 50


def match(number):
    names = NAMES[number * LOBBY : (number + 1) * LOBBY]
    yield MatchStart(0.0, "invented", f"map{number}", "ffa")
    yield from (Join(0.0, slot, name) for slot, name in enumerate(names))
    yield from (Kill(1.0 + at, (at + 1) % LOBBY, at % LOBBY, "rail") for at in range(2 * LOBBY))
    yield MatchEnd(110.0)


def test_the_pages_hold_everyone_once(tmp_path):
    old, live, state = tmp_path / "old.jsonl", tmp_path / "live.jsonl", tmp_path / "state"
    old.write_bytes(native(event for number in range(len(NAMES) // LOBBY) for event in match(number)))
    live.touch()
    assert (
        sidecar("replay", old, "--state", state, env={"SIDECAR_ANALYSIS__ENABLED": "skill"}).returncode == 0
    )
    with (
        Mosquitto(tmp_path) as broker,
        Collector(broker.port) as seen,
        running("run", live, "--state", state, "--broker", broker.url, output=tmp_path / "output"),
    ):
        seen.wait("sidecar/game/status", lambda status: status["state"] == "online", timeout=90)
        first = ask(seen, "ratings")["data"]
        last = ask(seen, "ratings", "game", after=first["next"], limit=500)["data"]
    assert last["next"] is None
    rated = [rating["player"]["id"] for rating in first["ratings"] + last["ratings"]]
    assert rated == sorted(map(name_id, NAMES))
