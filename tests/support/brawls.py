"""Simulated matches in which the test decides who fights whom. They prove the plumbing, not the accuracy."""

import random
from itertools import permutations

from sidecar.analysis.collusion import CollusionAnalysis
from sidecar.events import Join, Kill, MatchEnd, MatchStart
from sidecar.settings import AnalysisSettings
from tests.support.play import messages_of

NAMES = [f"P{slot:02}" for slot in range(64)]


def kills(seed, slots, hostility=lambda a, b: 1.0, count=120, start=0.0, seconds=600.0):
    """Evenly spaced kills, each on an ordered pair drawn in proportion to `hostility`."""
    pairs = list(permutations(slots, 2))
    drawn = random.Random(seed).choices(pairs, [hostility(a, b) for a, b in pairs], k=count)
    return [Kill(start + seconds * (n + 1) / count, victim=b, attacker=a) for n, (a, b) in enumerate(drawn)]


def joins(players):
    return [Join(0.0, slot, NAMES[slot]) for slot in range(players)]


def match(seated, play, **start):
    play = sorted(play, key=lambda event: event.t)
    opening = MatchStart(0.0, **{"game": "arena", "map": "yard", "teams": False} | start)
    return [opening, *seated, *play, MatchEnd(play[-1].t)]


def sides(count, friendly_fire=0.0):
    """Slots are dealt round the sides in turn."""
    return lambda a, b: friendly_fire if a % count == b % count else 1.0


def sparing(pair, ratio=0.0):
    return lambda a, b: ratio if {a, b} == set(pair) else 1.0


def published(events, kind, state_cache=None, **options):
    return messages_of(events, kind, state_cache, analyses=[CollusionAnalysis(AnalysisSettings())], **options)
