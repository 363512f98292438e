"""The grain of someone's input: the size of each turn, and the order and length of movement keys.

Unlike `Inputs`, it counts commands, so it also reflects the mouse, its settings and the frame rate.
That helps to tell people apart, and says nothing of their skill.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from math import floor, log2

from sidecar.events import Event, Input
from sidecar.features.base import Listener, Party, Tally
from sidecar.match.session import PlayerSession

_DEAD_ZONE = 0.2
_SMALLEST_TURN_DEG = 0.01
_SMALLEST_STEP = floor(2 * log2(_SMALLEST_TURN_DEG))
_SMOOTH_CHANGE = 0.3
_HOLDS_MS = (0, 50, 100, 200, 400, 800)


@dataclass(slots=True)
class _Hands:
    heading_since: float
    forward: float = 0.0
    right: float = 0.0
    push: str = ""
    """Empty while they are still."""
    heading: str = "still"
    dyaw: float = 0.0


@lru_cache(maxsize=4096)
def _movement(forward: float, right: float) -> tuple[str, str]:
    """The direction in words, and the count for how far each axis is pushed."""
    ahead = "forward" if forward > _DEAD_ZONE else "back" if forward < -_DEAD_ZONE else ""
    aside = "right" if right > _DEAD_ZONE else "left" if right < -_DEAD_ZONE else ""
    push = f"push:{round(forward * 5) * 20}% ahead, {round(abs(right) * 5) * 20}% aside"
    return f"{ahead} {aside}".strip() or "still", push


@cache
def _turn_step(half_octaves: int) -> str:
    return f"turn_step:{2 ** (half_octaves / 2):.2f}"


@cache
def _key_change(before: str, after: str, span: int) -> tuple[str, str]:
    either_side = before.replace("left", "sideways").replace("right", "sideways")
    return f"key_hold:{either_side} for about {_HOLDS_MS[span]} ms", f"key_order:{before} to {after}"


def _turn_change(before: float, after: float) -> str:
    if not before or not after:
        return "turn_change:stops" if before else "turn_change:starts"
    if before == after:
        return "turn_change:holds its speed"
    if before * after < 0.0:
        return "turn_change:reverses"
    smooth = abs(after - before) < _SMOOTH_CHANGE * abs(before)
    return "turn_change:glides" if smooth else "turn_change:jerks"


def _steer(hands: _Hands, counts: defaultdict[str, float], forward: float, right: float, now: float) -> None:
    heading, push = _movement(forward, right)
    hands.forward, hands.right, hands.push = forward, right, "" if heading == "still" else push
    if heading != hands.heading:
        span = min(int((now - hands.heading_since) * 20).bit_length(), len(_HOLDS_MS) - 1)
        for name in _key_change(hands.heading, heading, span):
            counts[name] += 1.0
        hands.heading, hands.heading_since = heading, now


class Handling(Tally):
    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._hands: dict[int, _Hands] = {}

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {Input: self._on_input}

    def _on_input(self, event: Input, actor: PlayerSession, _: Party, now: float) -> None:
        hands = self._hands.get(actor.index)
        if hands is None:
            hands = self._hands[actor.index] = _Hands(now)
        counts, dyaw = self._counts[actor.index], event.dyaw
        if event.forward != hands.forward or event.right != hands.right:
            _steer(hands, counts, event.forward, event.right, now)
        if hands.push:
            counts[hands.push] += 1.0
        if dyaw:
            size = abs(dyaw)
            step = floor(2.0 * log2(size)) if size > _SMALLEST_TURN_DEG else _SMALLEST_STEP
            counts[_turn_step(step)] += 1.0
        if dyaw or hands.dyaw:
            counts[_turn_change(hands.dyaw, dyaw)] += 1.0
            hands.dyaw = dyaw
