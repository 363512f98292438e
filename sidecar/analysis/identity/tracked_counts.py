"""The `technique` view of a stay: what they do in a fight, as counts rather than shares.

A fight shows only some weapons and choices. Counts keep "never had the chance" apart from "never does it".
"""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from zlib import crc32

import numpy as np

from sidecar.analysis.identity.profiles import Sketch
from sidecar.analysis.protocol import Lobby
from sidecar.features.movement import Movement
from sidecar.features.poise import Poise
from sidecar.features.trigger import Trigger

TECHNIQUE = "technique"
KINDS = ("fire_hold", "fire_pause", "choice", "shake", "stance", "footwork")
"""Stored codes hold a place in this list, so only append to it."""
KIND_SHIFT, GROUP_SHIFT = 28, 12

_MOST_A_MATCH = 60.0
"""One match's counts share its map and opponents, so a group's are worth at most this many."""
_HALF_WEIGHT_COUNT = 60.0


@lru_cache(maxsize=4096)
def technique_code(habit: str) -> int:
    """Of `kind/setting:thing`. Profiles keep no names, so the code says which habits are alternatives."""
    group, _, thing = habit.partition(":")
    kind = KINDS.index(group.partition("/")[0])
    of_group, of_thing = (crc32(part.encode("utf-8", "replace")) for part in (group, thing))
    return kind << KIND_SHIFT | (of_group & 0xFFFF) << GROUP_SHIFT | of_thing & 0xFFF


def technique_counts(lobby: Lobby, stay_index: int) -> Mapping[str, float]:
    """Empty unless the log has positions."""
    if not lobby.clocked or not lobby.features(Movement).seconds(stay_index):
        return {}
    return {**lobby.features(Trigger).counts(stay_index), **lobby.features(Poise).counts(stay_index)}


def technique_of(counts: Mapping[str, float]) -> dict[str, Sketch]:
    """The view by its name, if there is one. Its values times its weight are counts, in a profile too."""
    if not counts:
        return {}
    by_code: Counter[int] = Counter()
    for habit, count in counts.items():
        by_code[technique_code(habit)] += round(count)
    codes, values = np.array(list(by_code), dtype=np.uint32), np.array(list(by_code.values()), dtype=float)
    _, group = np.unique(codes >> GROUP_SHIFT, return_inverse=True)
    values *= _MOST_A_MATCH / (np.bincount(group, values)[group] + _MOST_A_MATCH)
    weight = values.sum() / (values.sum() + _HALF_WEIGHT_COUNT)
    return {TECHNIQUE: Sketch.of(weight, codes, values / weight)}
