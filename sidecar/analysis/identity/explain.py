"""Picks the habits that two players share, and those in which they differ, and says how rare each is."""

from collections.abc import Iterable, Sequence
from math import log
from typing import NamedTuple

import numpy as np

from sidecar.alert_kinds import Clue
from sidecar.analysis.identity.phrases import TELLING_GROUPS, phrase_of, topic_of
from sidecar.analysis.identity.profiles import TINY, Codes, Floats, code_of

_HABIT_CLUES = 3
_LEAST_WEIGHT = 0.05
_LEAST_RARE = 3
"""A habit that more than one in so many have is no clue."""


class HabitComparison(NamedTuple):
    """The greater is the one to name first: one that an admin can watch for, then the more marked."""

    telling: bool
    strength: float
    phrase: str
    label: str
    """The phrase for more of it, which is the way that the three numbers run, in units of its spread."""
    new: float
    known: float
    usual: float
    share: float
    """Its part of all that the view finds alike in the two or, if they differ in it, of all that is not."""
    one_in: int
    """One in so many regulars has it as markedly as both do."""


class Explanation(NamedTuple):
    """What speaks for two accounts being one person, and what against."""

    shared: list[HabitComparison]
    differing: list[HabitComparison]


def one_in(regulars: Floats, mark: float) -> int:
    """How rare it is to be as far from the usual as `mark`, on its side. Both are deviations."""
    return len(regulars) // max(int((regulars * np.sign(mark) >= abs(mark)).sum()), 1)


def compare_habits(
    game: str, codes: Codes, names: Iterable[str], pair: Floats, usual: Floats, regulars: Floats
) -> Explanation:
    """Of each group, the habit in which both stand out most in the same way, and in opposite ways.

    The rows of `pair`, new and known, and of `regulars` are deviations from `usual`. All are in units of each
    habit's spread.
    """
    name_of = {code_of(name): name for name in names}
    new, known = pair
    marks = np.minimum(np.abs(new), np.abs(known)) * np.sign(new)
    numbers = np.column_stack([new + usual, known + usual, usual]).round(2).tolist()
    found = Explanation([], [])
    for habits, products in zip(found, (new * known, -new * known), strict=True):
        # A faint habit tells nothing, however easy it is to watch for.
        marked = np.abs(marks[products > 0]).max(initial=0.0) / 3
        shares = products / max(products[products > 0].sum(), TINY)
        groups: dict[str, tuple[HabitComparison, str]] = {}
        for at in np.flatnonzero(products > 0).tolist():
            name, mark = name_of.get(int(codes[at]), ""), float(marks[at])
            if phrase := phrase_of(name, game, more=mark > 0):
                group = name.partition(":")[0].partition("/")[0]
                telling, label = group in TELLING_GROUPS and mark >= marked, phrase_of(name, game, more=True)
                ours, theirs, others = numbers[at]
                rarity = float(shares[at]), one_in(regulars[:, at], mark)
                habit = HabitComparison(
                    bool(telling), abs(mark), phrase, label or phrase, ours, theirs, others, *rarity
                )
                best = habit, topic_of(name, game)
                groups[group] = max(best, groups.get(group, best))
        habits.extend({topic: habit for habit, topic in sorted(groups.values())}.values())
    return found


def habit_clues(whole: Clue, habits: Sequence[HabitComparison]) -> list[Clue]:
    """Names the habits that weigh most in a view's clue, each with its part of the weight, then the rest.

    What one in three players do is worth three to one at most. The remainder lies in the habits together.
    """
    alike = whole.weight > 0
    weighty = [habit for habit in habits if abs(whole.weight) * habit.share >= _LEAST_WEIGHT]
    named = [habit for habit in weighty if habit.one_in >= _LEAST_RARE or not alike]
    clues = [
        Clue(
            view=whole.view,
            text=f"each {habit.phrase}" if alike else _difference(habit),
            weight=min(whole.weight * habit.share, log(habit.one_in))
            if alike
            else whole.weight * habit.share,
            one_in=habit.one_in if alike else None,
        )
        for habit in sorted(named, reverse=True)[:_HABIT_CLUES]
    ]
    rest = whole.weight - sum(clue.weight for clue in clues)
    return [*clues, Clue(view=whole.view, text=whole.text + " overall" * bool(clues), weight=rest)]


def _difference(habit: HabitComparison) -> str:
    return f"only the {'new' if habit.new > habit.known else 'known'} account {habit.label}"
