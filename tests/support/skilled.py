"""Simulated matches between players of known skill. They test the plumbing, and say nothing of accuracy."""

import random
from math import exp

import msgspec

from sidecar.events import Input, Join, Kill, MatchEnd, MatchStart


def deathmatch(skills, seed=0, seconds=300, bots=(), **start):
    """A kill every two seconds, which the more skilled of two random players tends to get."""
    dice, names = random.Random(seed), list(skills)
    events = [MatchStart(0, **{"game": "arena", "map": f"map{seed}", "mode": "ffa"} | start)]
    events += [Join(0, slot, name, bot=name in bots) for slot, name in enumerate(names)]
    for t in range(1, seconds, 2):
        a, b = dice.sample(range(len(names)), 2)
        if dice.random() > 1 / (1 + exp(skills[names[b]] - skills[names[a]])):
            a, b = b, a
        events.append(Kill(t, victim=b, attacker=a))
    return [*events, MatchEnd(seconds)]


def solo_run(name, strafing, seed=0):
    """Thirty seconds of running forward, with a strafe key down for about that share of them."""
    dice = random.Random(f"{name} {seed}")
    events = [MatchStart(0, game="maze", map=f"map{seed}", mode="ffa"), Join(0, 0, name)]
    for step in range(100):
        right = float(dice.random() < strafing)
        events.append(Input(step * 0.3, 0, forward=1, right=right, dyaw=dice.gauss(0, 10)))
    return [*events, MatchEnd(30)]


def write_log(path, matches):
    path.write_bytes(b"".join(msgspec.json.encode(event) + b"\n" for match in matches for event in match))
    return path
