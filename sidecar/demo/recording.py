"""The recorded log, what is true of it, and its playback. The daemon is told nothing but the log."""

import asyncio
import lzma
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

# The regulars, each a bot with a personality of its own, and the level of skill that it is set to.
LEVELS = {"Sarge": 5, "Major": 4, "Kyonshi": 4, "Liz": 5, "Merman": 3, "Penguin": 2}
PACT = ("Kyonshi", "Major")

# In the last match a regular comes back under a disguised name, beside someone who really is new.
# We chose the regular and the disguise, and a bot always keeps its skin, so the alert shows no hit rate.
OLD_NAME = "Penguin"
NEW_NAME = "[TuX]P3ngu1n"
NEWCOMER = "Skelebot"
NEWCOMER_LEVEL = 1

CAPTIONS = (
    "six players, all unknown. Their skill is estimated as they fight.",
    f"the same six. {' and '.join(PACT)} have had a pact from the start.",
    "one more free-for-all. Their habits are on file now.",
    "two teams, to be inferred from who fights whom.",
    f"two new accounts. {NEW_NAME} is {OLD_NAME} in disguise, and {NEWCOMER} really is new.",
)

TAPPED = Path(__file__).with_name("sidecar.jsonl.xz")

_STAMP = re.compile(rb'\{"t":(\d+)')


@dataclass(frozen=True, slots=True)
class Burst:
    """The lines of one second of the game. `at_s` counts from the start of the recording."""

    at_s: int
    lines: bytes


def load() -> list[Burst]:
    return bursts_of(lzma.decompress(TAPPED.read_bytes()))


def bursts_of(log: bytes) -> list[Burst]:
    timed = _timed(log.splitlines(keepends=True))
    return [
        Burst(at_s, b"".join(line for _, line in lines))
        for at_s, lines in groupby(timed, key=lambda pair: pair[0])
    ]


def _timed(lines: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """The log's clock starts again with each map; the one returned only runs forward."""
    elapsed = previous = 0
    for line in lines:
        if stamp := _STAMP.match(line):
            clock = int(stamp[1])
            elapsed += max(0, clock - previous)
            previous = clock
        yield elapsed, line


async def play(bursts: Iterable[Burst], log: Path, speed: float) -> None:
    """Appends each burst to `log` when it is due."""
    loop = asyncio.get_running_loop()
    start = loop.time()
    with log.open("ab", buffering=0) as file:
        for burst in bursts:
            await asyncio.sleep(max(0.0, start + burst.at_s / speed - loop.time()))
            file.write(burst.lines)
