"""Each player's rating and form through a match: what is kept of it, and its chart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil, floor
from typing import NamedTuple

MOST_POINTS = 120
WIDTH, HEIGHT = 200, 44
NEWCOMER = 25.0
_SCALE_STEP = 5  # so that the scale seldom moves
_SHORTEST = 6  # a lone estimate is still a visible mark


class Point(NamedTuple):
    t: float
    rating: float
    sigma: float
    form: float | None = None


@dataclass(frozen=True, slots=True)
class Band:
    """`area` and `line` are SVG points. So is each of `form`, which breaks off wherever form is null."""

    area: str
    line: str
    form: list[str]
    first: Point
    last: Point


@dataclass(frozen=True, slots=True)
class Chart:
    """All bands share both axes, so they can be compared."""

    bands: dict[str, Band]
    start: float
    low: float
    high: float
    newcomer_y: float
    width: int = WIDTH
    height: int = HEIGHT


def extend(history: list[Point], point: Point) -> None:
    """A full history loses a point where they are closest, so it keeps its shape from end to end."""
    while history and history[-1].t >= point.t:  # a restarted daemon goes over the match again
        history.pop()
    history.append(point)
    if len(history) > MOST_POINTS:
        del history[min(range(1, len(history) - 1), key=lambda at: history[at + 1].t - history[at - 1].t)]


def chart(histories: Mapping[str, Sequence[Point]], now: float) -> Chart | None:
    """No history may be empty. Each is carried on to `now`, since an estimate stands until the next."""
    points = [point for history in histories.values() for point in history]
    if not points:
        return None
    values = [NEWCOMER - 1, NEWCOMER + 1, *(each.form for each in points if each.form is not None)]
    values += [each.rating + sigmas * each.sigma for each in points for sigmas in (1, -1)]
    low, high = _SCALE_STEP * floor(min(values) / _SCALE_STEP), _SCALE_STEP * ceil(max(values) / _SCALE_STEP)
    start, end = min(each.t for each in points), max(now, *(each.t for each in points))

    def x_of(t: float) -> float:
        return (WIDTH - _SHORTEST) * ((t - start) / (end - start) if end > start else 1)

    def y_of(rating: float) -> float:
        return round(HEIGHT * (high - rating) / (high - low), 1)

    def band(history: Sequence[Point]) -> Band:
        placed = [*((x_of(each.t), each) for each in history), (WIDTH, history[-1])]
        above, line, below = (
            [f"{x:.1f},{y_of(each.rating + sigmas * each.sigma)}" for x, each in placed]
            for sigmas in (1, 0, -1)
        )
        marks = ("" if each.form is None else f"{x:.1f},{y_of(each.form)}" for x, each in placed)
        form = [" ".join(run) for known, run in groupby(marks, bool) if known]
        return Band(" ".join(above + below[::-1]), " ".join(line), form, history[0], history[-1])

    return Chart(
        {player: band(history) for player, history in histories.items()}, start, low, high, y_of(NEWCOMER)
    )
