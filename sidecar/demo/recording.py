"""The recorded games.log, and writing it out again as a server would."""

import asyncio
import lzma
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

RECORDING = Path(__file__).with_name("games.log.xz")

# The regulars, each a bot with a personality of its own, and the level of skill that it is set to.
LEVELS = {
    "Sarge": 5,
    "Major": 4,
    "Kyonshi": 4,
    "Liz": 5,
    "Merman": 3,
    "Sergei": 3,
    "Gargoyle": 2,
    "Penguin": 1,
}
# In the last match one of them comes back under a new name. It was picked as one of the easier to
# recognise: for most of the others, one match of a stock log is too little.
OLD_NAME = "Sarge"
NEW_NAME = "Stranger"

CAPTIONS = (
    "eight strangers. Their skill is estimated as they fight.",
    "the same eight. Their habits are on file now.",
    "one more free-for-all, so no sides should be found.",
    "two teams, to be inferred from who fights whom.",
    f"{OLD_NAME} comes back as {NEW_NAME}. Do the habits give it away?",
)

_STAMP = re.compile(rb" *(\d+):(\d\d) ")


@dataclass(frozen=True, slots=True)
class Burst:
    """The lines of one second of the game. `at_s` counts from the start of the recording."""

    at_s: int
    lines: bytes


def load() -> list[Burst]:
    return bursts_of(lzma.decompress(RECORDING.read_bytes()))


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
            clock = 60 * int(stamp[1]) + int(stamp[2])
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
