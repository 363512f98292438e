"""The tap builds without a warning, and plays under AddressSanitizer and UndefinedBehaviorSanitizer."""

import subprocess

import pytest

from sidecar.events import MatchStart
from tests.support import needs
from tests.support.openarena import Bot, GameType, Match, playing
from tests.support.tapped import CVARS, events_of, kills_in_text, kills_of, put_tap

pytestmark = pytest.mark.arena

STRICT = ["-Wall", "-Wextra", "-Werror"]
SANITIZE = ["-g", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
CHARACTERS = ["Sarge", "Grunt", "Major", "Kyonshi", "Merman", "Gargoyle"]


class KeepingPlayers(Match):
    """Changes map as a public server does: it stays up, and the players stay on."""

    def script(self, then):
        return [*super().script(then), f'set nextmap "{then}"']


class Restarted(Match):
    def script(self, then):
        return ["map_restart 0", f'set nextmap "killserver; {then}"']


def test_the_build_has_no_warnings(tmp_path):
    put_tap(tmp_path, STRICT)


def test_matches_and_map_changes_under_the_sanitizers(tmp_path):
    log = put_tap(tmp_path, STRICT + SANITIZE)
    runtime = subprocess.check_output([needs.program("cc"), "-print-file-name=libasan.so"], text=True).strip()
    # The engine is not instrumented, so the runtime must come first. It also frees little before it exits.
    env = {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0"}
    bots = [Bot(character) for character in CHARACTERS]
    bots.append(Bot("Tony", name="^1a\\b%s%n" + "é" * 30))
    teams = [Bot(character, team=("red", "blue")[index % 2]) for index, character in enumerate(CHARACTERS)]
    matches = [
        KeepingPlayers("oa_dm3", bots, minutes=1),
        KeepingPlayers("aggressor", [], minutes=1),
        Restarted("aggressor", []),
        Match("oa_ctf2", teams, GameType.CAPTURE_THE_FLAG, minutes=1),
    ]
    with playing(tmp_path, matches, fast=True, cvars=CVARS | {"bot_nochat": 0}, env=env) as arena:
        arena.finish()

    assert "Sanitizer" not in arena.console()
    assert "runtime error" not in arena.console()
    events = events_of(log.read_bytes())
    assert [event.map for event in events if isinstance(event, MatchStart)] == [m.map for m in matches]
    assert kills_of(events) == kills_in_text(arena.log.read_bytes()) != []
