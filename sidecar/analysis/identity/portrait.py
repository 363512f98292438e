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


def standing_out(state_cache: StateCache, player: str) -> dict[str, list[HabitComparison]]:
    """By game, the most telling first."""
    games = sorted(game for aggregate, game in state_cache.tables if aggregate == PROFILES.name)
    return {
        game: _in_game(state_cache, game, profile)
        for game in games
        if (profile := state_cache.table(PROFILES, game).get(player))
    }


def _in_game(state_cache: StateCache, game: str, profile: Profile) -> list[HabitComparison]:
    """What a player shares with themselves is what an alert would name of their double."""
    gallery, names = Gallery.of(state_cache, game), sorted(Vocabulary.of(state_cache, game).names())
    vectors = {view: vector for view, vector in profile.views.items() if vector.weight >= MIN_WEIGHT}
    habits = []
    for name, view in gallery.views.items():
        if view.metric and (vector := vectors.get(name)):
            habits += shared_habits(view.metric, names, (vector, None), vector)
    if vector := vectors.get(TECHNIQUE):
        habits += shared_technique(gallery.technique.model, names, (vector, None), vector)
    marked = [habit for habit in habits if abs(habit.known - habit.usual) >= MIN_DEPARTURE]
    return sorted(marked, reverse=True)[:HABITS_SHOWN]
