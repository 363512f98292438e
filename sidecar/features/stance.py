"""How someone holds themselves in a fight: the steadiness of their view by weapon, crouching and jumping.

They are in a fight while they have someone in view and have just fired. Elsewhere the map dictates more.
In a log that does not say who sees whom, the shot alone decides.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import inf

from sidecar.events import DuckBegin, DuckEnd, Event, Fire, Jump, Kill, Move, Sight, Spawn
from sidecar.features.base import Listener, Participant, PlayerFeatures, bands
from sidecar.match.session import PlayerSession

STEP_S = 0.09
"""The view is sampled ten times a second."""
MAX_STEP_S = 0.25
FIGHT_S = 1.5


@lru_cache(maxsize=256)
def _shake(weapon: str) -> Callable[[float], str]:
    return bands(f"shake/{weapon.replace(':', ' ')}", (0.001, 0.1, 0.3, 0.7, 1.5, 3))


@dataclass(slots=True)
class _Life:
    sees: bool = False
    crouched: bool = False
    weapon: str = ""
    fired_at: float = -inf
    sampled_at: float = -inf
    pitch: float = 0.0
    nod: float | None = None


class Stance(PlayerFeatures):
    """Shake is the degrees that the view goes up and straight down again, or the reverse.

    Following a target seldom does that, so it is mostly the hand. Sideways, a dodging target does it too.
    """

    needs = (Move, Sight, Jump, DuckBegin)

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self._lives: defaultdict[int, _Life] = defaultdict(_Life)
        self._sight_logged = False

    def listeners(self) -> Mapping[type[Event], Listener]:
        return {
            Move: self._on_move,
            Sight: self._on_sight,
            Fire: self._on_fire,
            Jump: self._on_jump,
            DuckBegin: self._on_duck,
            DuckEnd: self._on_duck,
            Spawn: self._on_spawn,
            Kill: self._on_kill,
        }

    def _is_fighting(self, life: _Life, now: float) -> bool:
        return now - life.fired_at < FIGHT_S and (life.sees or not self._sight_logged)

    def _on_move(self, event: Move, actor: PlayerSession, _: Participant, now: float) -> None:
        life = self._lives[actor.index]
        if (elapsed := now - life.sampled_at) < STEP_S or not self._is_fighting(life, now):
            return
        counts = self._counts[actor.index]
        counts["stance:crouched" if life.crouched else "stance:upright"] += 1.0
        before, life.nod, life.sampled_at = life.nod, None, now
        if event.pitch is None:
            return
        if elapsed <= MAX_STEP_S:
            life.nod = nod = event.pitch - life.pitch
            if before is not None:
                counts[_shake(life.weapon)(min(abs(nod), abs(before)) if nod * before < 0 else 0.0)] += 1.0
        life.pitch = event.pitch

    def _on_sight(self, event: Sight, actor: PlayerSession, _: Participant, __: float) -> None:
        self._lives[actor.index].sees = bool(event.sees)
        self._sight_logged = True

    def _on_fire(self, event: Fire, actor: PlayerSession, _: Participant, now: float) -> None:
        life = self._lives[actor.index]
        life.weapon, life.fired_at = event.weapon, now

    def _on_jump(self, _: Jump, actor: PlayerSession, __: Participant, now: float) -> None:
        where = "in a fight" if self._is_fighting(self._lives[actor.index], now) else "between fights"
        self._counts[actor.index][f"footwork:jumps {where}"] += 1.0

    def _on_duck(self, event: DuckBegin | DuckEnd, actor: PlayerSession, _: Participant, __: float) -> None:
        crouched = self._lives[actor.index].crouched = isinstance(event, DuckBegin)
        if crouched:
            self._counts[actor.index]["footwork:ducks"] += 1.0

    def _on_spawn(self, _: Spawn, actor: PlayerSession, __: Participant, ___: float) -> None:
        self._lives.pop(actor.index, None)

    def _on_kill(self, _: Kill, __: Participant, victim: PlayerSession, ___: float) -> None:
        self._lives.pop(victim.index, None)
