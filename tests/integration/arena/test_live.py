"""The whole path with nothing faked: game server, `sidecar run`, Mosquitto and a plain subscriber."""

import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import pytest

from tests.support.mosquitto import Collector, Mosquitto
from tests.support.openarena import Bot, GameType, Match, log_of, playing

pytestmark = [pytest.mark.arena, pytest.mark.mosquitto]

BOTS = [Bot(character, 5) for character in ("Sarge", "Major", "Liz", "Merman", "Sergei", "Kyonshi")]
NAMES = {bot.character for bot in BOTS}
IN_TEAMS = [replace(bot, team=("red", "blue")[index % 2]) for index, bot in enumerate(BOTS)]
IN_TEAMS[0] = replace(IN_TEAMS[0], name="Stranger")  # those who have played together are never candidates


@contextmanager
def daemon(log, broker, state):
    command = ["run", log, "--server", "arena", "--broker", broker.url, "--state", state]
    env = os.environ | {"SIDECAR_ANALYSIS__INCLUDE_BOTS": "true"}
    with subprocess.Popen([sys.executable, "-m", "sidecar", *command], env=env) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_subscriber_hears_every_kind_of_message_while_the_game_runs(tmp_path):
    home = tmp_path / "game"
    matches = [
        Match("aggressor", BOTS, minutes=2),
        Match("aggressor", IN_TEAMS, GameType.TEAM_DEATHMATCH, minutes=0),  # never ends
    ]
    with (
        Mosquitto(tmp_path) as broker,
        Collector(broker.port) as seen,
        daemon(log_of(home), broker, tmp_path / "state") as sidecar,
    ):
        seen.wait("sidecar/arena/status", lambda status: status["state"] == "online", timeout=60)

        with playing(home, matches, fast=True) as arena:
            [ended] = [message.payload for message in seen.wait("sidecar/arena/match", timeout=90)]

            def of_open_match(topic, where=lambda _: True):
                found = seen.wait(
                    f"sidecar/arena/{topic}",
                    lambda payload: payload["match"] != ended["match"] and where(payload),
                    timeout=60,
                )
                return found[0].payload

            identity = of_open_match(
                "identity/+", lambda payload: payload["player"]["name"] == "Stranger" and payload["basis"]
            )
            teams = of_open_match("teams", lambda payload: sum(map(len, payload["groups"])) == len(BOTS))
            skill = of_open_match("skill/+")
            assert arena.running

        sidecar.terminate()
        assert sidecar.wait(20) == 0
        seen.wait("sidecar/arena/status", lambda status: status["state"] == "offline")

    playing_now = {bot.name or bot.character for bot in IN_TEAMS}
    first_match = arena.log.read_text().partition(" Exit: ")[0]
    assert ended["map"] == "aggressor"
    assert {player["name"]: (player["bot"], player["deaths"]) for player in ended["players"]} == {
        name: (True, first_match.count(f" killed {name} by ")) for name in NAMES
    }
    assert "Sarge" in {each["name"] for each in identity["candidates"]}
    assert {player["name"] for group in teams["groups"] for player in group} == playing_now
    assert skill["player"]["name"] in playing_now
    assert not any(payload["final"] for payload in (identity, teams, skill))
