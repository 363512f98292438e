"""How someone uses keyboard and mouse, from one pass over the `input` events.

The statistics weigh keys by time and sum turns in fixed slices of time, so the client's frame rate does not
affect them. The counts are of commands, so they also reflect the mouse, its settings and the frame rate. That
helps to tell people apart, and says nothing of their skill. On a log without a clock, neither means anything.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from math import floor, log1p, log2, sqrt
from typing import Self

from sidecar.events import Event, Input
from sidecar.features.base import Listener, Participant, PlayerFeatures
from sidecar.match.session import PlayerSession

KEYS = ("forward", "back", "right", "left", "up", "down", "fire", "use", "other")
FORWARD, BACK, RIGHT, LEFT, UP, DOWN, FIRE, USE, OTHER = (1 << n for n in range(len(KEYS)))
AHEAD, ASIDE = FORWARD | BACK, RIGHT | LEFT
MOVES = AHEAD | ASIDE

_DEAD_ZONE = 0.2
_BUTTONS = {"fire": FIRE, "attack": FIRE, "use": USE, "jump": UP, "crouch": DOWN, "duck": DOWN}


@lru_cache(maxsize=1024)
def chord_of(forward: float, right: float, up: float, buttons: tuple[str, ...]) -> int:
    """The keys that are held together, with one bit for each of `KEYS`."""
    chord = 0
    for axis, plus, minus in ((forward, FORWARD, BACK), (right, RIGHT, LEFT), (up, UP, DOWN)):
        if abs(axis) > _DEAD_ZONE:
            chord |= plus if axis > 0 else minus
    for button in buttons:
        chord |= _BUTTONS.get(button, OTHER)
    return chord


SLICE_S = 0.1
MAX_HOLD_S = 10.0
"""After a longer silence the player is taken to have been away, not to have held the same keys."""
_STILL_DEG_S = 1.0

_HOLD_EDGES_S = (0.15, 0.4, 1.0)
_HOLDS = ("hold_tap", "hold_short", "hold_medium", "hold_long")
_TURN_EDGES_DEG_S = (20.0, 60.0, 150.0, 400.0)
_TURNS = ("turn_creep", "turn_slow", "turn_medium", "turn_fast", "turn_flick")
_TIMED_KEYS = {"forward": "forward", "left": "strafe", "right": "strafe", "fire": "fire", "use": "use"}
_SMALLEST_TURN_DEG = 0.01
_SMALLEST_STEP = floor(2 * log2(_SMALLEST_TURN_DEG))
_SMOOTH_CHANGE = 0.3
_HOLDS_MS = (0, 50, 100, 200, 400, 800)

# Each statistic is a sum divided by another sum.
_RATIOS: dict[str, str] = {
    **dict.fromkeys((f"held_{key}" for key in KEYS), "seconds"),
    **dict.fromkeys(("keys_held", "keys_0", "keys_1", "keys_2", "keys_3"), "seconds"),
    **dict.fromkeys(("moving", "strafing", "diagonal", "strafe_only", "full_diagonal"), "seconds"),
    **dict.fromkeys((f"presses_{key}" for key in KEYS), "seconds"),
    **dict.fromkeys(("presses", "changes"), "seconds"),
    "fire_moving": "held_fire",
    "fire_strafing": "held_fire",
    "diagonal_of_forward": "held_forward",
    "chord_changes": "changes",
    "strafe_swaps": "strafe_ends",
    **dict.fromkeys(_HOLDS, "releases"),
    **{f"log_hold_{key}": f"releases_{key}" for key in _TIMED_KEYS.values()},
    **dict.fromkeys(("turning", "turn_speed", "turn_reversals", "pitch_speed", *_TURNS), "sliced_s"),
    **dict.fromkeys(("log_turn_speed", "turn_left", "turn_steady", "turn_jerk"), "turning"),
    **dict.fromkeys(("turn_moving", "turn_strafing", "turn_firing"), "turning"),
    "turn_with_strafe": "turn_strafing",
}
STATISTICS = (*_RATIOS, "keys_held_sd")
"""Every name that `Inputs.describe` can give."""


@cache
def _while_held(chord: int) -> tuple[tuple[str, float], ...]:
    """What one second of this chord adds to each sum."""
    count, ahead, aside, fire = chord.bit_count(), chord & AHEAD, chord & ASIDE, chord & FIRE
    holds = {
        **{f"held_{key}": chord >> n & 1 for n, key in enumerate(KEYS)},
        "seconds": 1,
        f"keys_{min(count, 3)}": 1,
        "moving": ahead or aside,
        "strafing": aside,
        "diagonal": ahead and aside,
        "diagonal_of_forward": chord & FORWARD and aside,
        "strafe_only": aside and not ahead,
        "fire_moving": fire and (ahead or aside),
        "fire_strafing": fire and aside,
    }
    return (
        *((name, 1.0) for name, on in holds.items() if on),
        ("keys_held", float(count)),
        ("keys_sq", float(count**2)),
    )


@lru_cache(maxsize=4096)
def _change(before: int, after: int) -> tuple[tuple[str, ...], tuple[int, ...], tuple[int, ...]]:
    """The counts that a change of chord adds to, and which keys it presses and releases."""
    pressed = tuple(n for n in range(len(KEYS)) if (after & ~before) >> n & 1)
    released = tuple(n for n in range(len(KEYS)) if (before & ~after) >> n & 1)
    counts = ["changes", *(f"presses_{KEYS[n]}" for n in pressed), *["presses"] * len(pressed)]
    if len(pressed) + len(released) > 1:
        counts.append("chord_changes")
    if before & ~after & ASIDE:
        counts += ["strafe_ends", "strafe_swaps"] if after & ASIDE else ["strafe_ends"]
    return tuple(counts), pressed, released


_RELEASES = {
    KEYS.index(key): (f"releases_{timed}", f"log_hold_{timed}") for key, timed in _TIMED_KEYS.items()
}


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


class _Controls:
    """One session's keys and mouse: the chord and the slice under way. `Inputs` points it at the counts."""

    counts: defaultdict[str, float]
    sums: defaultdict[str, float]

    def __init__(self, now: float) -> None:
        self.last = now
        self.keys: tuple[object, ...] = ()
        self.chord, self.chord_s, self.full_diagonal = 0, 0.0, False
        self.down_at = [now] * len(KEYS)
        self.heading, self.heading_since, self.push = "still", now, ""
        self.slice_end = now + SLICE_S
        self.yaw = self.pitch = self.last_speed = self.last_direction = self.last_dyaw = 0.0

    def command(self, event: Input, now: float) -> None:
        elapsed = now - self.last
        if not 0.0 <= elapsed <= MAX_HOLD_S:
            elapsed, self.slice_end, self.down_at = 0.0, now + SLICE_S, [now] * len(KEYS)
        self.last = now
        self.chord_s += elapsed
        if self.full_diagonal:
            self.sums["full_diagonal"] += elapsed
        if now < self.slice_end:
            self.yaw += event.dyaw
            self.pitch += abs(event.dpitch)
        else:
            self._spread_turn(event, now, min(elapsed, SLICE_S))
        forward, right = event.forward, event.right
        if (keys := (forward, right, event.up, event.buttons)) != self.keys:
            self.keys, self.full_diagonal = keys, abs(forward * right) > 0.95
            if (chord := chord_of(*keys)) != self.chord:
                self._change_chord(chord, now)
            self._steer(forward, right, now)
        counts, dyaw = self.counts, event.dyaw
        if self.push:
            counts[self.push] += 1.0
        if dyaw:
            size = abs(dyaw)
            counts[_turn_step(floor(2.0 * log2(size)) if size > _SMALLEST_TURN_DEG else _SMALLEST_STEP)] += (
                1.0
            )
        if dyaw or self.last_dyaw:
            counts[_turn_change(self.last_dyaw, dyaw)] += 1.0
            self.last_dyaw = dyaw

    def settle(self) -> None:
        """Moves the time for which the chord has been held into the sums."""
        self.add_held(self.sums)
        self.chord_s = 0.0

    def add_held(self, sums: defaultdict[str, float]) -> None:
        held_s = self.chord_s
        for name, weight in _while_held(self.chord):
            sums[name] += weight * held_s

    def _steer(self, forward: float, right: float, now: float) -> None:
        heading, push = _movement(forward, right)
        self.push = "" if heading == "still" else push
        if heading != self.heading:
            span = min(int((now - self.heading_since) * 20).bit_length(), len(_HOLDS_MS) - 1)
            for name in _key_change(self.heading, heading, span):
                self.counts[name] += 1.0
            self.heading, self.heading_since = heading, now

    def _change_chord(self, chord: int, now: float) -> None:
        self.settle()
        sums = self.sums
        counts, pressed, released = _change(self.chord, chord)
        for name in counts:
            sums[name] += 1.0
        for key in released:
            held_s = now - self.down_at[key]
            sums["releases"] += 1.0
            sums[_HOLDS[bisect_right(_HOLD_EDGES_S, held_s)]] += 1.0
            if names := _RELEASES.get(key):
                sums[names[0]] += 1.0
                sums[names[1]] += log1p(held_s / SLICE_S)
        for key in pressed:
            self.down_at[key] = now
        self.chord = chord

    def _spread_turn(self, event: Input, now: float, turn_s: float) -> None:
        """Shares a turn that took the last `turn_s` seconds among the slices that it crosses."""
        left = 1.0
        while self.slice_end <= now:
            since = now - self.slice_end
            after = since / turn_s if since < turn_s else 1.0
            self.yaw += event.dyaw * (left - after)
            self.pitch += abs(event.dpitch) * (left - after)
            left = after
            self._end_slice()
        self.yaw, self.pitch = event.dyaw * left, abs(event.dpitch) * left

    def _end_slice(self) -> None:
        sums, velocity, before = self.sums, self.yaw / SLICE_S, self.last_speed
        speed = abs(velocity)
        sums["sliced_s"] += SLICE_S
        sums["pitch_speed"] += self.pitch
        self.slice_end += SLICE_S
        self.yaw, self.pitch, self.last_speed = 0.0, 0.0, velocity
        if speed < _STILL_DEG_S:
            return
        change = abs(velocity - before) / (speed + abs(before))
        sums["turning"] += SLICE_S
        sums["turn_speed"] += speed * SLICE_S
        sums["log_turn_speed"] += log1p(speed) * SLICE_S
        sums["turn_jerk"] += change * SLICE_S
        sums[_TURNS[bisect_right(_TURN_EDGES_DEG_S, speed)]] += SLICE_S
        if change < 0.02:
            sums["turn_steady"] += SLICE_S
        if velocity > 0:
            sums["turn_left"] += SLICE_S
        if velocity * self.last_direction < 0:
            sums["turn_reversals"] += 1.0
        self.last_direction = velocity
        chord = self.chord
        if chord & MOVES:
            sums["turn_moving"] += SLICE_S
        if chord & FIRE:
            sums["turn_firing"] += SLICE_S
        if chord & ASIDE:
            sums["turn_strafing"] += SLICE_S
            if (velocity > 0) == bool(chord & LEFT):
                sums["turn_with_strafe"] += SLICE_S


class Inputs(PlayerFeatures):
    RATIOS = _RATIOS

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self.fire_listeners: list[Callable[[PlayerSession, bool, float], None]] = []
        """Each is told who pressed or released the fire button, which of the two it was, and when."""
        self._controls: dict[int, _Controls] = {}

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {Input: self._on_input}

    def roll(self, now: float) -> None:
        for controls in self._controls.values():
            if controls.chord_s:
                controls.settle()
        super().roll(now)

    def part(self, *, in_window: bool) -> Self:
        part = super().part(in_window=in_window)
        if not in_window:
            part._controls = {}  # the keys that are held now belong to the window
        return part

    def seconds(self, session_index: int) -> float:
        """How much input `describe` rests on."""
        controls = self._controls.get(session_index)
        return self._sums.of(session_index).get("seconds", 0.0) + (controls.chord_s if controls else 0.0)

    def describe(self, session_index: int) -> dict[str, float]:
        """The statistics are shares of time, counts a second, degrees a second, or means."""
        sums = defaultdict(float, self._sums.of(session_index))
        if controls := self._controls.get(session_index):
            controls.add_held(sums)
        if sums["seconds"] < SLICE_S:
            return {}
        found = self._ratios(sums)
        found["keys_held_sd"] = sqrt(max(0.0, sums["keys_sq"] / sums["seconds"] - found["keys_held"] ** 2))
        return found

    def _on_input(self, event: Input, actor: PlayerSession, _: Participant, now: float) -> None:
        controls = self._controls.get(actor.index)
        if controls is None:
            # Waiting for the match to begin says nothing about anyone.
            if not (event.forward or event.right or event.up or event.buttons or event.dyaw or event.dpitch):
                return
            controls = self._controls[actor.index] = _Controls(now)
        controls.counts, controls.sums, before = (
            self._counts[actor.index],
            self._sums[actor.index],
            controls.chord,
        )
        controls.command(event, now)
        if (controls.chord ^ before) & FIRE:
            for listener in self.fire_listeners:
                listener(actor, not before & FIRE, now)
