"""Records the demo's log from the real OpenArena server: python -m tests.arena.record_demo

The game is not seeded, so each run gives different matches with the same cast.
"""

import lzma
import re
import tempfile
from dataclasses import replace
from pathlib import Path

from sidecar.demo.recording import LEVELS, NEW_NAME, OLD_NAME, RECORDING
from tests.support.openarena import Bot, GameType, Match, playing

REGULARS = [Bot(character, skill) for character, skill in LEVELS.items()]
IN_TEAMS = [replace(bot, team=("red", "blue")[index % 2]) for index, bot in enumerate(REGULARS)]
ONE_RENAMED = [replace(bot, name=NEW_NAME) if bot.character == OLD_NAME else bot for bot in REGULARS]

MATCHES = [
    Match("oa_dm3", REGULARS, minutes=3),
    Match("aggressor", REGULARS, minutes=3),
    Match("oa_dm4", REGULARS, minutes=3),
    Match("aggressor", IN_TEAMS, GameType.TEAM_DEATHMATCH, minutes=4),
    Match("oa_dm3", ONE_RENAMED, minutes=5),
]

# What the bots say is the game's own writing, under its licence, so it stays out of the package.
CHAT = re.compile(rb"^ *\d+:\d\d (?:say|sayteam|tell): .*\n", re.MULTILINE)


def record(matches):
    with tempfile.TemporaryDirectory() as home, playing(Path(home), matches, fast=True) as arena:
        arena.finish(timeout=600)
        return CHAT.sub(b"", arena.log.read_bytes())


if __name__ == "__main__":
    RECORDING.write_bytes(lzma.compress(record(MATCHES)))
    print(f"Wrote {RECORDING.stat().st_size} bytes to {RECORDING}")
