"""Made-up matches. They exercise plumbing, and say nothing about accuracy."""

import random

from sidecar.events import Join, Kill, MatchEnd, MatchStart, Pickup

NAMES = ("Marnix", "Oduya", "Pelko", "Rusvik", "Kovaru", "Vex")
WEAPONS = ("rocket", "railgun", "shotgun", "lightning", "plasma", "grenade")


def free_for_all(seed, names=NAMES, *, seconds=300, pact=()):
    """Everyone has a favourite weapon. The slots in `pact` never fight each other."""
    dice = random.Random(seed)
    events = [MatchStart(0.0, "invented", "arena", "ffa")]
    events += [Join(0.0, slot, name) for slot, name in enumerate(names)]
    for t in range(2, seconds, 2):
        attacker, victim = dice.sample(range(len(names)), 2)
        weapon = WEAPONS[attacker % len(WEAPONS)] if dice.random() < 0.7 else dice.choice(WEAPONS)
        events.append(Pickup(float(t), attacker, f"weapon_{weapon}", "weapon"))
        if not {attacker, victim} <= set(pact):
            events.append(Kill(float(t), victim, attacker, weapon))
    return [*events, MatchEnd(float(seconds))]
