"""What the tap costs with 16 players: python -m tools.benchmarks.tap

Two servers play the same seeded match side by side at the real pace, one of them tapped. The tap's CPU is the
difference between them, in all threads. Fast-forwarding would flatter it, with warm caches and few wake-ups.
"""

import argparse
import json
import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from sidecar.tap import LOG_NAME
from tests.support.openarena import Bot, Match, game_folder, playing
from tools.arena import modules
from tools.arena.spec import PERSONALITIES

PLAYERS = 16
CHARACTERS = [character for alike in PERSONALITIES.values() for character in alike][:PLAYERS]
COMMANDS_PER_S = 125
MOUSE_ROWS_PER_S = 50  # the most that the tap keeps of commands that only turn
KEY_CHANGES_PER_S = 10  # each is a row of its own


def server(home, map_name, module):
    game_folder(home).mkdir(parents=True)
    shutil.copy(modules.built("stage"), game_folder(home) / modules.GAME.name)
    env = {"STAGE_NEXT": str(module), "STAGE_SEED": "1", "STAGE_BLIND": ""}
    match = Match(map_name, [Bot(character) for character in CHARACTERS], minutes=0)
    return playing(home, [match], cvars={"vm_game": 0, "sidecar_game": modules.GAME}, env=env)


def cpu_s(arena):
    threads = Path(f"/proc/{arena.process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def measure(map_name, seconds):
    """The share of a core without and with the tap, and the whole lines that it wrote meanwhile."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        chains = {"plain": modules.GAME, "tapped": modules.tap()}
        arenas = [stack.enter_context(server(folder / name, map_name, chains[name])) for name in chains]
        for arena in arenas:
            arena.wait_for(f"ClientBegin: {PLAYERS - 1}")
        time.sleep(3)
        log = game_folder(folder / "tapped") / LOG_NAME
        offset, before = log.stat().st_size, list(map(cpu_s, arenas))
        time.sleep(seconds)
        shares = [(cpu_s(arena) - spent) / seconds for arena, spent in zip(arenas, before, strict=True)]
        return *shares, log.read_bytes()[offset:].split(b"\n")[1:-1]


def input_row_sizes(lines):
    """As written, with the comma that follows each."""
    for line in lines:
        for row in json.loads(line, parse_float=lambda text: "x" * (len(text) - 2)).get("inputs", ()):
            yield len(json.dumps(row, separators=(",", ":"))) + 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--map", default="oa_dm3")
    options = parser.parse_args()
    plain, tapped, lines = measure(options.map, options.seconds)
    print(f"CPU, share of a core: {plain:.2%} without, {tapped:.2%} with, the tap {tapped - plain:.2%}")

    player_seconds = PLAYERS * options.seconds
    total, rows = sum(len(line) + 1 for line in lines), list(input_row_sizes(lines))
    rest, row = (total - sum(rows)) / player_seconds, sum(rows) / len(rows)
    print(f"Bytes a second for each bot: {total / player_seconds:.0f}, of which {rest:.0f} are not input")
    print(f"Worked out for a person at {COMMANDS_PER_S} commands a second, from rows of {row:.1f} bytes:")
    for habit, rows_per_s in {
        f"mouse never still, {KEY_CHANGES_PER_S} key changes a second": MOUSE_ROWS_PER_S + KEY_CHANGES_PER_S,
        "a key change in every command": COMMANDS_PER_S,
    }.items():
        print(f"  {habit}: {rest + row * rows_per_s:.0f}")


if __name__ == "__main__":
    main()
