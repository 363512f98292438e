"""Simulated regulars, each with a favourite weapon and item. They test the plumbing, not the accuracy."""

import random

from sidecar.events import Join, Kill, MatchEnd, MatchStart, Pickup

REGULARS = {"Ada": 0, "Bo": 1, "Cy": 2, "Di": 3, "Ed": 4, "Flo": 5}


def match(styles, seed, *, game="arena", turns=300, extra=()):
    """A free-for-all. `styles` maps each name to the number of its habits; `extra` events precede play."""
    dice = random.Random(seed)
    events = [
        MatchStart(0, game, "yard", "ffa"),
        *(Join(0, n, name) for n, name in enumerate(styles)),
        *extra,
    ]
    habits = list(styles.values())
    for t in range(1, turns):
        actor, victim = dice.sample(range(len(habits)), 2)
        weapon, item = (habits[actor] if dice.random() < 0.8 else dice.randrange(8) for _ in range(2))
        events += [Pickup(t, actor, f"item{item}"), Kill(t, victim, actor, f"gun{weapon}")]
    return [*events, MatchEnd(turns)]


def history(matches=4, styles=REGULARS):
    return [event for seed in range(matches) for event in match(styles, seed)]


def renamed(old, new, style=None):
    """The regulars, with one of them under a new name, or replaced by someone of another style."""
    others = {name: habits for name, habits in REGULARS.items() if name != old}
    return others | {new: REGULARS[old] if style is None else style}
