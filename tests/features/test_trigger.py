from hypothesis import given
from hypothesis import strategies as st

from sidecar.events import Fire, Input, Kill, Pickup, Spawn, WeaponChange
from sidecar.features.trigger import Trigger
from tests.support.counting import fed, group

ARMED = [Spawn(0, 0), WeaponChange(0, 0, "machinegun"), Pickup(1, 0, "weapon_rocketlauncher", "weapon")]


def toggles(*times):
    return [Input(t, 0, buttons=() if n % 2 else ("fire",)) for n, t in enumerate(times)]


def counted(events):
    return fed(Trigger(3), events).counts(0)


def test_holds_and_the_pauses_within_a_fight_are_timed():
    assert counted([Spawn(0, 0), *toggles(1, 1.1, 1.4, 2.2, 9)]) == {
        "fire_hold:0.075 to 0.15": 1,
        "fire_pause/tap:0.25 to 0.35": 1,
        "fire_hold:0.75 to 0.85": 1,
    }


def test_clicking_to_respawn_is_not_firing():
    assert not counted([Spawn(0, 0), Kill(1, 0), *toggles(2, 2.1, 2.2, 2.3)])


@given(st.lists(st.floats(0, 100), max_size=30).map(sorted))
def test_every_release_is_one_hold(times):
    assert sum(group(counted([Spawn(0, 0), *toggles(*times)]), "fire_hold").values()) == len(times) // 2


def test_only_the_first_choice_of_a_life_counts():
    shots = [Fire(1.2, 0, "machinegun"), Fire(2, 0, "rocket"), Fire(3, 0, "rocket"), Fire(9, 0, "machinegun")]
    assert counted([*ARMED, *shots]) == {"choice/machinegun or rocketlauncher:rocketlauncher": 1}


def test_weapons_are_lost_at_death():
    again = [Kill(2, 0), Spawn(3, 0), WeaponChange(3, 0, "machinegun"), Fire(5, 0, "machinegun")]
    assert not counted([*ARMED, *again])
