import pytest

from sidecar.events import DuckBegin, DuckEnd, Fire, Hurt, Jump, Kill, Pickup, RoomChange, Score, Spawn
from sidecar.features.vitals import Vitals
from tests.support.counting import fed

LIFE = [
    Spawn(0, 0),
    RoomChange(1, 0, 7),
    Jump(1, 0),
    DuckBegin(2, 0),
    DuckEnd(3.5, 0),
    Pickup(4, 0, "item_health", "health", 25),
    Pickup(4, 0, "item_health_small", "health", 5),
    Pickup(4, 0, "item_armor_combat", "armor", 50),
    Pickup(4, 0, "ammo_rockets", "ammo", 5),
    Fire(5, 0, "rocket"),
    Pickup(5, 0, "item_quad", "powerup"),
    Fire(6, 0, "rocket", 4),
    Hurt(6.5, 1, 0, "rocket", damage=60, armor=40, inferred=True),
    Hurt(6.5, 2, 0, "rocket", "splash", damage=30, inferred=True),
    Hurt(6.5, 0, 0, "rocket", "splash", damage=20, inferred=True),
    Hurt(6.5, 0, 1, "railgun", damage=70, inferred=True),
    Fire(7, 0, "shotgun", 4),
    Hurt(7, 1, 0, "shotgun", damage=50, inferred=True),
    Score(7, 0, 1),
    DuckBegin(9, 0),
    Hurt(10, 0, None, "lava", damage=30),
    Kill(10, 0, None, "lava"),
]


def test_one_life_gives_the_whole_table():
    assert fed(Vitals(3), LIFE).describe(0) == {
        "lifespan_s": 10,
        "points": 1,
        "deaths_by_enemy": 0,
        "deaths_by_self": 0,
        "deaths_by_world": 1,
        "damage_share/rocket": 0.75,
        "damage_share/shotgun": 0.25,
        "accuracy/rocket": 0.5,
        "accuracy/shotgun": 1,
        "damage_dealt": 200,
        "splash_share": 0.25,
        "damage_taken": 120,
        "max_damage_taken": 90,
        "shot_multiplier": 3,
        "room_changes": 1,
        "jumps": 1,
        "crouched_s": 2.5,
        "healing_items": 3,
        "health_value": 15,
        "armor_value": 50,
        "weapon_items": 1,
        "powerup_items": 1,
    }


def test_guessed_weapons_are_noted():
    assert fed(Vitals(3), LIFE).inferred
    assert not fed(Vitals(3), [Hurt(0, 1, 0, "ak47", damage=5)]).inferred


@pytest.mark.parametrize("hits", [3, 5000])
def test_every_hit_is_summed_once_whenever_it_is_read(hits):
    vitals = fed(Vitals(3), [Hurt(at, 1, 0, "ak47", damage=5) for at in range(hits)])
    vitals.roll(hits)
    assert [vitals.describe(1)["damage_taken"] for _ in range(2)] == [5 * hits] * 2


def test_what_the_log_lacks_is_missing_and_what_never_happened_is_zero():
    assert fed(Vitals(3), [Fire(0, 0, "rocket"), Jump(0, 1)]).describe(0) == {
        "shot_multiplier": 1,
        "jumps": 0,
    }


def test_the_greatest_damage_leaves_the_window():
    vitals = fed(Vitals(1), LIFE)
    vitals.roll(15)
    fed(vitals, [Hurt(16, 0, 1, damage=8)])
    assert vitals.part(in_window=True).describe(0)["max_damage_taken"] == 8
    assert vitals.describe(0)["max_damage_taken"] == 90
