"""The habits that only a log with positions shows, each given to exactly one view.

They join the two views rather than make a third. Views add up as if they were independent, while inside
a view the metric discounts habits that go together.
"""

from dataclasses import dataclass, field

from sidecar.analysis.protocol import Lobby
from sidecar.features import aim, movement
from sidecar.features.poise import Poise
from sidecar.features.trigger import Trigger
from sidecar.features.vitals import Vitals

FAMILIES = (movement.Movement, aim.Aim, Vitals, Trigger, Poise)
_KEYED_GROUPS = movement.KEYED_GROUPS | aim.KEYED_GROUPS


@dataclass(slots=True)
class Tracked:
    """Counts of one stay. `keyed` are those that keys and mouse also show, and `basis` names the kinds."""

    play: dict[str, float] = field(default_factory=dict)
    keyed: dict[str, float] = field(default_factory=dict)
    basis: list[str] = field(default_factory=list)


def tracked(lobby: Lobby, stay_index: int) -> Tracked:
    found = Tracked()
    moves = lobby.features(movement.Movement)
    if not lobby.clocked or not moves.seconds(stay_index):
        return found
    for word, family in (("movement", moves), ("aim", lobby.features(aim.Aim))):
        counts = family.counts(stay_index)
        found.basis += [word] * bool(counts)
        for name, count in counts.items():
            group = name.partition(":")[0]
            if group not in movement.MAP_GROUPS:
                (found.keyed if group in _KEYED_GROUPS else found.play)[name] = count
    vitals = lobby.features(Vitals)
    found.basis += ["inferred_weapons"] * vitals.inferred
    totals = vitals.totals(stay_index)
    counts = {"rate:room_changes": totals.get("room_changes", 0.0)}
    # The rest of the table is in the counts of fights and pickups, or in the keys, already.
    for weapon, (shots, hits) in vitals.shots(stay_index).items():
        label = weapon.replace(":", " ")
        counts |= {f"fires:{label}": shots, f"aim/{label}:hits": hits, f"aim/{label}:misses": shots - hits}
    found.play |= {name: count for name, count in counts.items() if count}
    found.keyed |= {
        f"posture:{name}": n for name, n in _posture(totals, moves.seconds(stay_index)).items() if n
    }
    return found


def _posture(totals: dict[str, float], moving_s: float) -> dict[str, float]:
    """Seconds, with a jump taken as one."""
    jumps, crouched_s = totals.get("jumps", 0.0), totals.get("crouched_s", 0.0)
    return {"jumps": jumps, "crouches": crouched_s, "stays upright": max(0.0, moving_s - jumps - crouched_s)}
