import math

import numpy as np
import pytest

from sidecar.alert_kinds import Clue
from sidecar.analysis.identity.explain import HabitComparison, compare_habits, habit_clues
from sidecar.analysis.identity.phrases import phrase_of, technique_phrase
from sidecar.analysis.identity.profiles import code_of


@pytest.mark.parametrize(
    ("game", "name", "phrase"),
    [
        ("cod4", "weapon:ak47_reflex", "often fights with the AK-47 with a red dot"),
        ("cod2", "weapon:mosin_nagant_sniper", "often fights with the Mosin-Nagant with a scope"),
        ("openarena", "weapon:rocket", "often fights with the rocket launcher"),
        ("openarena", "item:weapon_rocketlauncher", "often picks up the rocket launcher"),
        ("openarena", "item:item_health_mega", "often picks up the mega health"),
        ("urbanterror", "item:ut_weapon_grenade_he", "often picks up the HE grenade"),
        ("cs2", "buys:item_assaultsuit", "often buys the vest and helmet"),
        ("tf2", "class:heavyweapons", "often plays as heavy"),
        ("snowball", "aim/ice_ball:hits", "is more accurate than others with the ice ball"),
        ("snowball", "weapon:{often}", "often fights with the {often}"),
        ("cod4", "hits:head", "often lands headshots"),
        ("cod4", "wounds:right_leg_upper", None),
        ("cod4", "hits:left_arm_lower", None),
        ("cod4", "blow_gap:4", None),
        ("cod4", "damage:64", None),
        ("openarena", "weapon:trigger_hurt", None),
        ("urbanterror", "weapon:bled", None),
    ],
)
def test_habits_read_plainly_or_are_left_out(game, name, phrase):
    assert phrase_of(name, game, more=True) == phrase


def test_what_everyone_seldom_does_is_left_out():
    assert phrase_of("first_item:ak47", "cod4", more=False) is None
    assert phrase_of("weapon:ak47", "cod4", more=False) == "seldom fights with the AK-47"


def test_a_choice_of_weapons_is_in_the_games_words():
    phrase = technique_phrase("choice/plasma or rocket:rocket", "quake3")
    assert phrase == "often chooses the rocket launcher when it is the plasma gun or the rocket launcher"


def compared(habits):
    """Each habit has how far the two stand out in it, and how many of twenty regulars stand out as far."""
    codes = np.array([code_of(name) for name in habits], dtype=np.uint32)
    pair = np.array([marks for *marks, _ in habits.values()], dtype=float).T
    regulars = (np.arange(20)[:, None] < [many for *_, many in habits.values()]) * pair[1]
    return compare_habits("cod4", codes, habits, pair, np.zeros(len(codes)), regulars)


def test_clues_name_the_rare_shared_habits_and_add_up_to_the_score():
    habits = {
        "weapon:ak47": (2, 2, 2),
        "rate:kills": (1, 1, 12),
        "item:ak47": (1, 1, 1),
        "wounds:neck": (2, 1, 1),
    }
    clues = habit_clues(Clue(view="play", text="plays alike", weight=4), compared(habits).shared)
    assert [(clue.text, clue.weight, clue.one_in) for clue in clues] == [
        ("each often fights with the AK-47", 2, 10),
        ("plays alike overall", 2, None),
    ]


def test_what_speaks_against_says_who_has_the_habit():
    habits = {"weapon:ak47": (-2, 2, 2), "hits:head": (1, -1, 5), "means:headshot": (1, -1, 5)}
    clues = habit_clues(Clue(view="play", text="plays differently", weight=-3), compared(habits).differing)
    assert {clue.text for clue in clues} == {
        "only the known account often fights with the AK-47",
        "only the new account often lands headshots",
        "plays differently overall",
    }
    assert sum(clue.weight for clue in clues) == pytest.approx(-3)


def test_a_habit_is_worth_no_more_than_its_rarity():
    ducks = HabitComparison(True, 1.0, "often ducks", "often ducks", 1.0, 1.0, 0.0, share=0.5, one_in=3)
    habit, rest = habit_clues(Clue(view="technique", text="fights alike", weight=10.0), [ducks])
    assert habit.weight == pytest.approx(math.log(3))
    assert habit.weight + rest.weight == pytest.approx(10.0)
