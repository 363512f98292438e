"""Each player's latest input, resampled at a fixed rate so that the client's frame rate does not matter."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidecar.events import Event, Input
from sidecar.features.base import FeatureExtractor, Listener, Party
from sidecar.features.input import MAX_HOLD_S, SLICE_S, chord_of
from sidecar.match.session import PlayerSession

STEP_S = 0.05
MAX_STEPS = 3600
"""Three minutes, which is the length of a match in the paper."""
_MIN_STEPS = 20
_ROUNDING_S = 1e-6


@dataclass(frozen=True, slots=True)
class Trace:
    """For each step: the keys held at its end, those pressed during it, and the degrees turned."""

    held: NDArray[np.int_]
    pressed: NDArray[np.int_]
    yaw: NDArray[np.float64]
    pitch: NDArray[np.float64]

    @property
    def seconds(self) -> float:
        return len(self.held) * STEP_S


class _Sampler:
    def __init__(self, now: float) -> None:
        self.steps: deque[tuple[int, int, float, float]] = deque(maxlen=MAX_STEPS)
        self._last, self._step_end = now, now + STEP_S
        self._held = self._pressed = 0
        self._yaw = self._pitch = 0.0

    def command(self, event: Input, now: float) -> None:
        elapsed, self._last = now - self._last, now
        if not 0 <= elapsed <= MAX_HOLD_S:
            elapsed, self._step_end = 0.0, now + STEP_S
        # The turn took the time since the last command, and is shared among the steps that it crosses.
        turn_s, left = min(elapsed, SLICE_S), 1.0
        while self._step_end <= now + _ROUNDING_S:
            after = min(1.0, max(0.0, now - self._step_end) / turn_s) if turn_s else 1.0
            yaw, pitch = self._yaw + event.dyaw * (left - after), self._pitch + event.dpitch * (left - after)
            self.steps.append((self._held, self._pressed, yaw, pitch))
            self._step_end += STEP_S
            self._pressed, self._yaw, self._pitch, left = 0, 0.0, 0.0, after
        self._yaw += event.dyaw * left
        self._pitch += event.dpitch * left
        chord = chord_of(event.forward, event.right, event.up, event.buttons)
        self._pressed |= chord & ~self._held
        self._held = chord


class Traces(FeatureExtractor):
    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._samplers: dict[int, _Sampler] = {}

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {Input: self._on_input}

    def trace(self, session_index: int) -> Trace | None:
        """The last three minutes at most. None for less than a second."""
        if (sampler := self._samplers.get(session_index)) is None:
            return None
        if len(sampler.steps) < _MIN_STEPS:
            return None
        held, pressed, yaw, pitch = np.array(sampler.steps).T
        return Trace(held.astype(int), pressed.astype(int), yaw, pitch)

    def _on_input(self, event: Input, actor: PlayerSession, _: Party, now: float) -> None:
        sampler = self._samplers.get(actor.index)
        if sampler is None:
            if event == Input(event.t, event.slot):  # still waiting for the match to begin
                return
            sampler = self._samplers[actor.index] = _Sampler(now)
        sampler.command(event, now)
