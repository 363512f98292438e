"""What stands out in one player's stored profile, in the words of the alerts."""

from sidecar.analysis.identity.gallery import Gallery
from sidecar.analysis.identity.profiles import PROFILES, Profile
from sidecar.analysis.identity.technique import TECHNIQUE
from sidecar.analysis.identity.tracked_wording import shared_technique
from sidecar.analysis.identity.vocabulary import Vocabulary
from sidecar.analysis.identity.wording import HabitComparison, shared_habits
from sidecar.state import StateCache

HABITS_SHOWN = 8
MIN_DEPARTURE = 0.25
"""From the usual, in units of the habit's spread."""
MIN_WEIGHT = 2.0
"""About three matches. What stands out in fewer is mostly chance."""


def standing_out(knowledge: StateCache, player: str) -> dict[str, list[HabitComparison]]:
    """By game, the most telling first."""
    games = sorted(game for ledger, game in knowledge.books if ledger == PROFILES.name)
    return {
        game: _in_game(knowledge, game, profile)
        for game in games
        if (profile := knowledge.book(PROFILES, game).get(player))
    }


def _in_game(knowledge: StateCache, game: str, profile: Profile) -> list[HabitComparison]:
    """What a player shares with themselves is what an alert would name of their double."""
    gallery, names = Gallery.of(knowledge, game), sorted(Vocabulary.of(knowledge, game).names())
    sketches = {view: sketch for view, sketch in profile.views.items() if sketch.weight >= MIN_WEIGHT}
    habits = []
    for name, view in gallery.views.items():
        if view.metric and (sketch := sketches.get(name)):
            habits += shared_habits(view.metric, names, (sketch, None), sketch)
    if sketch := sketches.get(TECHNIQUE):
        habits += shared_technique(gallery.technique.model, names, (sketch, None), sketch)
    marked = [habit for habit in habits if abs(habit.known - habit.usual) >= MIN_DEPARTURE]
    return sorted(marked, reverse=True)[:HABITS_SHOWN]
