"""Records the demo's log from the real game, through the tap: python -m tools.arena.record_demo"""

import gzip
import lzma

from msgspec.structs import replace

from sidecar.demo.recording import LEVELS, NEW_NAME, NEWCOMER, NEWCOMER_LEVEL, OLD_NAME, PACT, TAPPED
from tools.arena.recorder import record
from tools.arena.spec import Pact, Player, Spec

REGULARS = tuple(Player(character, character, skill) for character, skill in LEVELS.items())
IN_TEAMS = tuple(replace(each, side=("red", "blue")[slot % 2]) for slot, each in enumerate(REGULARS))
# Reversed, so that nobody is back in their old slot.
WITH_NEW_NAMES = (
    Player(NEWCOMER, NEWCOMER, NEWCOMER_LEVEL),
    *(replace(each, name=NEW_NAME) if each.name == OLD_NAME else each for each in reversed(REGULARS)),
)
PACTS = (Pact(PACT),)

MATCHES = [
    Spec("aggressor", REGULARS, seed=1, minutes=3, pacts=PACTS),
    Spec("oa_dm1", REGULARS, seed=2, minutes=3, pacts=PACTS),
    Spec("oa_dm3", REGULARS, seed=3, minutes=3, pacts=PACTS),
    Spec("aggressor", IN_TEAMS, seed=4, minutes=2, mode="tdm"),
    Spec("kaos2", WITH_NEW_NAMES, seed=5, minutes=5, pacts=PACTS),
]

if __name__ == "__main__":
    log = b"".join(gzip.decompress(record(spec, tap=True, looks=True).log.read_bytes()) for spec in MATCHES)
    TAPPED.write_bytes(lzma.compress(log))
    print(f"Wrote {TAPPED.stat().st_size} bytes to {TAPPED}")
