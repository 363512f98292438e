from sidecar.events import Hurt, Kill, Pickup
from sidecar.features.loadout import Loadout
from tests.support.counting import fed, group


def test_a_weapon_counts_once_in_a_life_with_its_attachments():
    life = [*[Hurt(1, 1, 0, "m14_reflex")] * 9, Kill(2, 1, 0, "usp"), Kill(3, 0, 1, "ak47")]
    counts = fed(Loadout(3), life * 2).counts(0)
    assert group(counts, "loadout") == {"m14": 2, "reflex": 2, "usp": 2}
    assert group(counts, "first_weapon") == {"m14_reflex": 2}


def test_a_weapon_that_was_picked_up_is_no_loadout_until_the_next_life():
    events = [Pickup(1, 0, "weapon_rocketlauncher", "weapon"), Kill(2, 1, 0, "rocket")]
    loadout = fed(Loadout(3), events)
    assert group(loadout.counts(0), "weapon_source") == {"picked up": 1}
    assert not group(loadout.counts(0), "loadout")
    fed(loadout, [Kill(3, 0, None, "lava"), Kill(4, 1, 0, "rocket")])
    assert group(loadout.counts(0), "loadout") == {"rocket": 1}


def test_which_weapon_someone_hits_with_once_they_have_picked_one_up():
    found = [Pickup(2, 0, item, "weapon") for item in ("weapon_railgun", "weapon_shotgun")]
    hits = [Hurt(3, 1, 0, weapon) for weapon in ("shotgun", "shotgun", "railgun", "machinegun")]
    counts = fed(Loadout(3), [hits[-1], *found, *hits]).counts(0)
    assert group(counts, "after_pickup") == {"newest weapon": 2, "earlier weapon": 1, "own weapon": 1}


def test_keeping_to_a_weapon_from_life_to_life():
    lives = [e for weapon in ("mp44", "mp44", "mp44", "bar") for e in (Hurt(1, 1, 0, weapon), Kill(1, 0, 1))]
    assert group(fed(Loadout(3), lives).counts(0), "next_life") == {"same weapon": 2, "another weapon": 1}


def test_self_harm_and_unnamed_weapons_show_no_loadout():
    assert fed(Loadout(3), [Hurt(1, 0, 0, "frag"), Hurt(2, 0, None, "lava"), Kill(3, 1, 0)]).counts(0) == {}
