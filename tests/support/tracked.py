"""Invented matches with positions, in which players differ only in their speed."""

import random

from sidecar.events import Fire, Hurt, Input, Join, Kill, MatchEnd, MatchStart, Move


def tracked_match(speeds, seed, *, keys=False):
    """`speeds` is by name. Everyone fights, turns and presses keys alike."""
    dice, slots = random.Random(seed), range(len(speeds))
    events = [MatchStart(0, "openarena", f"map{seed}", "ffa", False)]
    events += [Join(0, slot, name) for slot, name in enumerate(speeds)]
    for step in range(1, 200):
        t = step / 5
        for slot, speed in enumerate(speeds.values()):
            events += [Input(t, slot, forward=1)] * keys
            events.append(Move(t, slot, (speed * t + dice.random(), 0, 0), 10 * (step % 2), 0))
        if step % 15 == 0:
            for slot in slots:
                victim = (slot + 1) % len(slots)
                hit = Hurt(t, victim, slot, "railgun", damage=100, inferred=True)
                events += [Fire(t, slot, "railgun"), hit, Kill(t, victim, slot, "railgun")]
    return [*events, MatchEnd(40)]
