"""The native log's two records that are not events. Each stands for several, and goes no further."""

from operator import itemgetter
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from sidecar.events import Input, Join, MatchStart, Move, Number, Seconds, Slot

BUTTONS = ("fire", "talk", "use", "gesture", "walk")
_FULL_AXIS = 127
_PRESSED = tuple(
    tuple(name for bit, name in enumerate(BUTTONS) if bits >> bit & 1) for bits in range(1 << len(BUTTONS))
)

_Axis: TypeAlias = Annotated[int, Meta(ge=-_FULL_AXIS, le=_FULL_AXIS)]
_Buttons: TypeAlias = Annotated[int, Meta(ge=0, lt=len(_PRESSED))]
_Age: TypeAlias = Annotated[int, Meta(ge=0, le=2**31)]
_MoveRow: TypeAlias = tuple[Slot, Number, Number, Number, Number, Number]
_InputRow: TypeAlias = tuple[Slot, _Age, _Axis, _Axis, _Axis, _Buttons, Number, Number]
_age = itemgetter(1)


class Frame(Struct, tag_field="type", tag="frame", gc=False):
    """One step of the server: `input` events in order of time, then a `move` for each living player."""

    t: Seconds
    moves: Annotated[list[_MoveRow], Meta(max_length=256)] = []
    inputs: Annotated[list[_InputRow], Meta(max_length=4096)] = []

    def expand(self, since: float | None) -> list[Input | Move]:
        """No input is dated before `since`, the time of the line before."""
        t, full = self.t, _FULL_AXIS
        earliest = -1e11 if since is None else min(since, t)
        times = {age: max(earliest, min(t, round(t - age / 1000, 6))) for age in set(map(_age, self.inputs))}
        events: list[Input | Move] = [
            Input(times[age], slot, forward / full, right / full, up / full, _PRESSED[bits], dyaw, dpitch)
            for slot, age, forward, right, up, bits, dyaw, dpitch in sorted(
                self.inputs, key=_age, reverse=True
            )
        ]
        events += [Move(t, slot, (x, y, z), yaw, pitch) for slot, x, y, z, yaw, pitch in self.moves]
        return events


Phase: TypeAlias = Literal["playing", "paused", "over"]


class Recap(Struct, tag_field="type", tag="recap"):
    """How things stand, at the top of a file or after `dropped` lost lines. Only what is news counts."""

    t: Seconds
    match: MatchStart
    players: Annotated[list[Join], Meta(max_length=256)] = []
    phase: Phase = "playing"
    dropped: Annotated[int, Meta(ge=0)] = 0


RECORD_TYPES = (Frame, Recap)
