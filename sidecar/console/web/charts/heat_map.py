"""Who fights whom, as a grid of seen against expected."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from math import sqrt

from sidecar.answers import Fights, Lobby, Seat

MOST_PLAYERS = 40
_SURPRISES = (1.65, 2.5, 3.3)  # standard deviations of a count
_FEWEST = 3
_RATIOS = (1.3, 1.7, 2.5)


@dataclass(frozen=True, slots=True)
class Cell:
    """`shade` runs from -3, far fewer fights than expected, to 3. Team-mates have no `expected`."""

    seen: int = 0
    expected: str | None = None
    shade: int = 0


@dataclass(frozen=True, slots=True)
class Grid:
    """A player's cell with themselves is None. `left_out` counts the quietest, in a crowd."""

    players: list[Seat]
    rows: list[list[Cell | None]]
    left_out: int


def shade(seen: float, expected: float) -> int:
    """Deep only if the gap is both large and more than small counts give by chance."""
    if max(seen, expected) < _FEWEST:
        return 0
    surprise = 2 * abs(sqrt(seen + 1) - sqrt(expected + 1))  # a count's root has a spread of about 1/2
    ratio = (max(seen, expected) + 1) / (min(seen, expected) + 1)
    depth = min(bisect_right(_SURPRISES, surprise), bisect_right(_RATIOS, ratio))
    return depth if seen > expected else -depth


def grid(lobby: Lobby, side_of: Mapping[str, str]) -> Grid | None:
    """None until someone has fought. The order is by side and name, so rows stay put as scores change."""
    fought: Counter[str] = Counter()
    cells = {}
    for pair in lobby.fights:
        cells[pair.one, pair.other] = cells[pair.other, pair.one] = _cell(pair)
        fought.update({pair.one: round(pair.seen), pair.other: round(pair.seen)})
    if not fought.total():
        return None
    busiest = sorted(lobby.players, key=lambda seat: (-fought[seat.id], seat.id))[:MOST_PLAYERS]
    players = sorted(
        busiest, key=lambda seat: (seat.team or "", side_of.get(seat.id, "~"), seat.name.casefold(), seat.id)
    )
    rows = [
        [None if one is other else cells.get((one.id, other.id), Cell()) for other in players]
        for one in players
    ]
    return Grid(players, rows, len(lobby.players) - len(players))


def _cell(pair: Fights) -> Cell:
    if pair.expected <= 0:
        return Cell(round(pair.seen))
    expected = f"{pair.expected:.{1 if pair.expected < 9.95 else 0}f}"
    return Cell(round(pair.seen), expected, shade(pair.seen, pair.expected))
