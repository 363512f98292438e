"""The keys that a command holds down, as bits."""

from functools import lru_cache

KEYS = ("forward", "back", "right", "left", "up", "down", "fire", "use", "other")
FORWARD, BACK, RIGHT, LEFT, UP, DOWN, FIRE, USE, OTHER = (1 << n for n in range(len(KEYS)))
AHEAD, ASIDE = FORWARD | BACK, RIGHT | LEFT
MOVES = AHEAD | ASIDE

_DEAD_ZONE = 0.2
_BUTTONS = {"fire": FIRE, "attack": FIRE, "use": USE, "jump": UP, "crouch": DOWN, "duck": DOWN}


@lru_cache(maxsize=1024)
def chord_of(forward: float, right: float, up: float, buttons: tuple[str, ...]) -> int:
    chord = 0
    for axis, plus, minus in ((forward, FORWARD, BACK), (right, RIGHT, LEFT), (up, UP, DOWN)):
        if abs(axis) > _DEAD_ZONE:
            chord |= plus if axis > 0 else minus
    for button in buttons:
        chord |= _BUTTONS.get(button, OTHER)
    return chord
