"""Says in words what clues are worth, and what a comparison of two accounts comes to."""

from collections.abc import Iterable
from math import exp, log

from sidecar.alert_kinds import Clue
from sidecar.answers import Comparison

_STRENGTHS = ((100, "very strong"), (10, "strong"), (3, "moderate"))
"""From which likelihood ratio a clue has each name, after Jeffreys's scale."""
_LARGEST_RATIO = 1000
_FAINTEST_RATIO = 1.25

_CONCLUSIONS = {
    "scored": "They have never played at the same time. The chance allows for everyone else it could be.",
    "played together": "They have played at the same time, so they are two people, however alike they look.",
    "too little": "There is too little to go by. Both need to have played the same game here.",
    "merged": "They already count as one person.",
}


def for_and_against(clues: Iterable[Clue]) -> tuple[list[Clue], list[Clue]]:
    """Each list has the strongest first, and leaves out what is worth next to nothing."""
    ranked, least = sorted(clues, key=lambda clue: -abs(clue.weight)), log(_FAINTEST_RATIO)
    return [c for c in ranked if c.weight >= least], [c for c in ranked if c.weight <= -least]


def strength(weight: float) -> str:
    return next((word for ratio, word in _STRENGTHS if abs(weight) >= log(ratio)), "weak")


def odds(weight: float) -> str:
    """What a clue of this log likelihood ratio does to the odds, to two figures."""
    sign = "\N{MULTIPLICATION SIGN}" if weight > 0 else "\N{DIVISION SIGN}"
    if abs(weight) > log(_LARGEST_RATIO):
        return f"{sign}{_LARGEST_RATIO:,}+"
    ratio = float(f"{exp(abs(weight)):.2g}")
    return f"{sign}{ratio:,g}"


def conclusion(comparison: Comparison) -> str:
    return _CONCLUSIONS[comparison.outcome]
