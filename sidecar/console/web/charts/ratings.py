"""Draws a player's rating and its uncertainty over their matches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup

from sidecar.answers import Played
from sidecar.console.web.charts import Scale, draw, drawable

NEWCOMER = 25.0
POINTS_DRAWN = 120


class RatingPoint(NamedTuple):
    rating: float
    sigma: float


@dataclass(frozen=True, slots=True)
class RatingCurve:
    """SVG `points` in a square of 100, to be stretched."""

    line: str
    band: str


def scale_for(estimates: Sequence[RatingPoint], most_steps: int = 6) -> Scale:
    """It holds a newcomer's rating too, so that a small change looks small."""
    ends = (rating + way * sigma for rating, sigma in estimates for way in (-1, 1))
    return Scale.around(NEWCOMER, *ends, most_steps=most_steps)


def curve(estimates: Sequence[RatingPoint], scale: Scale, most_points: int = POINTS_DRAWN) -> RatingCurve:
    """Oldest first. A long history is thinned, and a single match runs level."""
    count, last = max(2, min(len(estimates), most_points)), len(estimates) - 1
    picks = [(100 * n / (count - 1), estimates[round(n * last / (count - 1))]) for n in range(count)]

    def edge(way: int) -> list[str]:
        return [f"{x:.3g},{scale.down(rating + way * sigma):g}" for x, (rating, sigma) in picks]

    return RatingCurve(" ".join(edge(0)), " ".join(edge(1) + edge(-1)[::-1]))


def rating_history(history: Sequence[Played]) -> Markup:
    """`history` is newest first, as in a dossier. Each game and kind of mode gets a chart."""
    pools: dict[tuple[str, str], list[tuple[Played, RatingPoint]]] = {}
    for played in history:
        if played.rating is not None and played.sigma is not None and drawable(played.rating, played.sigma):
            pool = pools.setdefault((played.game, played.mode_kind), [])
            pool.append((played, RatingPoint(played.rating, abs(played.sigma))))
    return draw("history", charts=[_chart(pool[::-1]) for pool in pools.values()], newcomer=NEWCOMER)


def _chart(pool: Sequence[tuple[Played, RatingPoint]]) -> dict[str, object]:
    estimates = [estimate for _, estimate in pool]
    scale, first, last = scale_for(estimates), pool[0][0], pool[-1][0]
    # A log without dates gives every match the day on which it was read.
    dated = 0 <= first.date < last.date - 86_400 and last.date < 1e11
    return {
        "first": first,
        "last": last,
        "matches": len(pool),
        "dated": dated,
        "scale": scale,
        "curve": curve(estimates, scale),
    }
