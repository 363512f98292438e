"""How someone aims: turns, flicks and corrections, the error as they fire, and how soon they fire.

Turns need `move` events with a yaw. Error and reaction need `fire` and `sight` too.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import atan2, degrees, hypot, inf, log, log1p
from typing import ClassVar

from sidecar.events import Event, Fire, Kill, Move, Sight, Spawn
from sidecar.features.base import Listener, Participant, PlayerFeatures, bands
from sidecar.match.match import INCHES_PER_METRE
from sidecar.match.session import PlayerSession

MAX_STEP_S = 0.5
TELEPORT_INCHES = 200.0
STILL_DEG_S = 5.0
FLICK_DEG_S = 300.0
FLICK_DEG = 20.0
CORRECTION_S = 0.25
CORRECTION_SHARE = 0.5
"""A correction follows a flick at once, and is less than this share of it."""
MAX_ERROR_DEG = 45.0
"""A shot further than this from everyone in view was not aimed at them."""
ON_TARGET_INCHES = 30.0
MAX_REACTION_S = 3.0
BURST_GAP_S = 1.6
"""Longer than any reload. Someone who fired within it is not reacting, but still firing."""
_MAX_WAITING_SHOTS = 256

KEYED_GROUPS = frozenset({"sweep_size", "sweep_speed", "flick_end"})
"""These follow directly from the mouse, so they repeat what `input` events say."""

_size = bands("sweep_size", (2, 8, FLICK_DEG, 60, 120))
_peak = bands("sweep_speed", (30, 100, FLICK_DEG_S, 700))
_error = bands("aim_error", (1, 2, 4, 8, 16))
_height = bands("aim_height", (-30, -10, 10, 30), ("ground", "legs", "body", "head", "air above a player"))
_range = bands("shot_range", (150, 300, 500, 900), ("point-blank", "close", "medium", "long", "very long"))
_reaction = bands("reaction", (0.2, 0.4, 0.8, 1.5))


@dataclass(slots=True)
class _Aimer:
    """One life. A sweep is a turn in one direction without a stop."""

    session: PlayerSession
    move: Move | None = None
    moved_at: float = -inf
    watched_s: float = 0.0
    swept: float = 0.0
    peak: float = 0.0
    sweep_began: float = 0.0
    flick: float = 0.0
    """The sweep before this one, if it was a flick."""
    flick_ended: float = 0.0
    sees: tuple[int, ...] = ()
    spotted_at: float | None = None
    fired_at: float = -inf


class Aim(PlayerFeatures):
    """Angles are degrees. Error is to the nearest opponent in view, so leading a rocket adds to it."""

    needs = (Move, Sight)
    RATIOS: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("view_speed", "sweeps", "flicks"), "watched_s"),
        **dict.fromkeys(("log_sweep_size", "log_sweep_peak"), "sweeps"),
        **dict.fromkeys(("overshoots", "undershoots"), "flicks"),
        **dict.fromkeys(("log_aim_error", "log_yaw_error", "log_pitch_error", "on_target"), "aimed_shots"),
        "reaction_s": "reactions",
    }

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._aimers: dict[int, _Aimer] = {}
        """By slot, as that is how `sight` names players."""
        self._shots: list[_Aimer] = []
        self._shots_at = inf

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {
            Move: self._on_move,
            Sight: self._on_sight,
            Fire: self._on_fire,
            Spawn: self._on_spawn,
            Kill: self._on_kill,
        }

    @property
    def _eye_height(self) -> float:
        """How far the eyes are above a player's position, which is taken as the middle of a target."""
        return self.game.eye_height * INCHES_PER_METRE / self.game.units_per_metre

    def roll(self, now: float) -> None:
        for aimer in self._aimers.values():
            self._settle(aimer)
        super().roll(now)

    def _aimer(self, slot: int, session: PlayerSession) -> _Aimer:
        aimer = self._aimers.get(slot)
        if aimer is None or aimer.session is not session:
            aimer = self._aimers[slot] = _Aimer(session)
        return aimer

    def _on_move(self, event: Move, actor: PlayerSession, _: Participant, now: float) -> None:
        if now > self._shots_at:
            self._judge_shots()
        aimer = self._aimers.get(event.slot)
        if aimer is None or aimer.session is not actor:
            aimer = self._aimer(event.slot, actor)
        before, elapsed = aimer.move, now - aimer.moved_at
        aimer.move, aimer.moved_at = event, now
        if before is None or before.yaw is None or event.yaw is None or not 0 < elapsed <= MAX_STEP_S:
            return
        here, there = event.position, before.position
        if hypot(here[0] - there[0], here[1] - there[1]) > TELEPORT_INCHES:
            return  # a teleporter turns the view
        aimer.watched_s += elapsed
        turn = (event.yaw - before.yaw + 180.0) % 360.0 - 180.0
        speed = abs(turn) / elapsed
        if aimer.swept and (speed < STILL_DEG_S or turn * aimer.swept < 0):
            self._end_sweep(aimer, now - elapsed)
        if speed >= STILL_DEG_S:
            if not aimer.swept:
                aimer.sweep_began = now - elapsed
            aimer.swept += turn
            if speed > aimer.peak:
                aimer.peak = speed

    def _end_sweep(self, aimer: _Aimer, ended: float) -> None:
        counts, sums = self._counts[aimer.session.index], self._sums[aimer.session.index]
        size, peak = abs(aimer.swept), aimer.peak
        self._settle(aimer)
        counts[_size(size)] += 1.0
        counts[_peak(peak)] += 1.0
        sums["sweeps"] += 1.0
        sums["view_speed"] += size
        sums["log_sweep_size"] += log(size)
        sums["log_sweep_peak"] += log(peak)
        if aimer.flick:
            soon = aimer.sweep_began - aimer.flick_ended <= CORRECTION_S
            if soon and size < CORRECTION_SHARE * abs(aimer.flick):
                end = "overshoots" if aimer.swept * aimer.flick < 0 else "undershoots"
                sums[end] += 1.0
            else:
                end = "needs no correction"
            counts[f"flick_end:{end}"] += 1.0
        is_flick = size >= FLICK_DEG and peak >= FLICK_DEG_S
        sums["flicks"] += is_flick
        aimer.flick, aimer.flick_ended = aimer.swept * is_flick, ended
        aimer.swept = aimer.peak = 0.0

    def _settle(self, aimer: _Aimer) -> None:
        if aimer.watched_s:
            self._sums[aimer.session.index]["watched_s"] += aimer.watched_s
            aimer.watched_s = 0.0

    def _on_sight(self, event: Sight, actor: PlayerSession, _: Participant, now: float) -> None:
        aimer, aimers = self._aimer(event.slot, actor), self._aimers
        sees = event.sees
        if actor.team is not None:
            sees = tuple(s for s in sees if s not in aimers or aimers[s].session.team != actor.team)
        if not sees:
            aimer.spotted_at = None
        elif not aimer.sees and now - aimer.fired_at > BURST_GAP_S:
            aimer.spotted_at = now
        aimer.sees = sees

    def _on_fire(self, event: Fire, actor: PlayerSession, _: Participant, now: float) -> None:
        if now > self._shots_at:
            self._judge_shots()
        aimer = self._aimer(event.slot, actor)
        if aimer.spotted_at is not None and 0 <= (delay := now - aimer.spotted_at) <= MAX_REACTION_S:
            self._counts[actor.index][_reaction(delay)] += 1.0
            sums = self._sums[actor.index]
            sums["reactions"] += 1.0
            sums["reaction_s"] += delay
        aimer.spotted_at, aimer.fired_at = None, now
        if aimer.sees and len(self._shots) < _MAX_WAITING_SHOTS:
            # The moves of this instant may follow the shot in the log.
            self._shots.append(aimer)
            self._shots_at = now

    def _judge_shots(self) -> None:
        for aimer in self._shots:
            misses = [miss for slot in aimer.sees if (miss := self._miss(aimer, self._aimers.get(slot)))]
            if misses and (nearest := min(misses))[0] <= MAX_ERROR_DEG:
                self._count_shot(aimer.session.index, *nearest)
        self._shots, self._shots_at = [], inf

    def _miss(self, aimer: _Aimer, target: _Aimer | None) -> tuple[float, float, float, float] | None:
        """The angle from the crosshair to a target, its parts across and upward, and the range."""
        view = aimer.move
        if target is None or target.move is None or view is None or view.yaw is None or view.pitch is None:
            return None
        if self._shots_at - min(aimer.moved_at, target.moved_at) > MAX_STEP_S:
            return None
        (x, y, z), (x0, y0, z0) = target.move.position, view.position
        level, drop = hypot(x - x0, y - y0), z0 + self._eye_height - z
        reach = hypot(level, drop)
        across = ((view.yaw - degrees(atan2(y - y0, x - x0)) + 180) % 360 - 180) * level / max(reach, 1.0)
        upward = (degrees(atan2(drop, level)) - view.pitch + 180) % 360 - 180
        return hypot(across, upward), across, upward, reach

    def _count_shot(
        self, session_index: int, error: float, across: float, upward: float, reach: float
    ) -> None:
        counts, sums = self._counts[session_index], self._sums[session_index]
        inches_a_degree = reach / degrees(1)
        counts[_error(error)] += 1.0
        counts[_height(upward * inches_a_degree)] += 1.0
        counts[_range(reach)] += 1.0
        sums["aimed_shots"] += 1.0
        sums["log_aim_error"] += log1p(error)
        sums["log_yaw_error"] += log1p(abs(across))
        sums["log_pitch_error"] += log1p(abs(upward))
        sums["on_target"] += error * inches_a_degree <= ON_TARGET_INCHES

    def _on_spawn(self, event: Spawn, actor: PlayerSession, _: Participant, __: float) -> None:
        if aimer := self._aimers.pop(event.slot, None):
            self._settle(aimer)

    def _on_kill(self, event: Kill, _: Participant, __: PlayerSession, ___: float) -> None:
        """Their last position stays, for the shot that killed them."""
        if aimer := self._aimers.get(event.victim):
            self._settle(aimer)
            aimer.spotted_at = None
