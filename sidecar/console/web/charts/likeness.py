"""Habits against the usual player's: of two accounts, of one account then and now, or of one player."""

import re
from collections.abc import Sequence
from itertools import groupby

from markupsafe import Markup
from pydantic import BaseModel

from sidecar.answers import Habit
from sidecar.console.web.charts.canvas import Axis, Count, Label, Number, Share, draw, drawable
from sidecar.messages import Alert

HABITS_SHOWN = 12
_LEAST_REACH = 1.0
"""One spread between matches. A tighter scale would make faint habits look marked."""
_MUCH_FURTHER = 3.0
_HOW_MUCH = re.compile(r"\b(?:more|often|than others)\b")


class _Compared(BaseModel):
    habit: Label
    new: Number
    known: Number
    usual: Number

    @property
    def label(self) -> str:
        """The habit without its "more" or "often", which would contradict a line that points to less."""
        words = " ".join(_HOW_MUCH.sub("", self.habit).split())
        return words[:1].upper() + words[1:]

    @property
    def leans(self) -> tuple[float, float]:
        return self.new - self.usual, self.known - self.usual

    @property
    def opposed(self) -> bool:
        new, known = self.leans
        return new * known < 0

    @property
    def uneven(self) -> bool:
        """One of the two stands out far more than the other, and by more than a match's luck."""
        less, more = sorted(map(abs, self.leans))
        return more > _MUCH_FURTHER * less and more - less > _LEAST_REACH


class _Other(BaseModel):
    name: Label
    p: Share | None = None
    likeness: Number | None = None


class _Evidence(BaseModel):
    compared: list[_Compared]
    matches: Count | None = None
    observed_s: Count | None = None
    runner_up: _Other | None = None
    resembles: _Other | None = None
    p_new: Share | None = None
    watch: Label | None = None
    exchanged: bool = False


def same_person(alert: Alert) -> Markup:
    return _side_by_side("same_person", alert)


def changed_hands(alert: Alert) -> Markup:
    return _side_by_side("changed_hands", alert)


def habits(habits: Sequence[Habit]) -> Markup:
    """What one player stands out in, game by game."""
    by_game = sorted((h for h in habits if drawable(h.value, h.usual)), key=lambda habit: habit.game)
    games = {game: list(own)[:HABITS_SHOWN] for game, own in groupby(by_game, lambda habit: habit.game)}
    leans = [habit.value - habit.usual for own in games.values() for habit in own]
    return draw("habits", games=games, scale=_centred(leans))


def _side_by_side(template: str, alert: Alert) -> Markup:
    found = _Evidence.model_validate(alert.evidence)
    rows = found.compared[:HABITS_SHOWN]
    scale = _centred([lean for row in rows for lean in row.leans])
    return draw(template, alert=alert, found=found, rows=rows, scale=scale)


def _centred(leans: Sequence[float]) -> Axis:
    reach = 1.06 * max([_LEAST_REACH, *map(abs, leans)])
    return Axis(-reach, reach)
