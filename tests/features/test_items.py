from sidecar.events import Kill, Pickup
from sidecar.features.items import Items
from tests.support.counting import fed, group


def test_pickups_are_counted_with_their_kind_order_and_pace():
    events = [
        Pickup(1, 0, "shard", "armor"),
        Pickup(1, 0, "shard", "armor"),
        Pickup(101, 0, "rail", "weapon"),
    ]
    counts = fed(Items(3), events).counts(0)
    assert group(counts, "item") == {"shard": 2, "rail": 1}
    assert group(counts, "item_kind") == {"armor": 2, "weapon": 1}
    assert group(counts, "item_order") == {"armor, then the same again": 1, "armor, then weapon": 1}
    assert group(counts, "pickup_gap") == {"0": 1, "64": 1}


def test_only_the_first_pickup_follows_a_death_or_a_kill():
    items = fed(
        Items(3), [Kill(10, 0, 1), Pickup(11, 1, "mega"), Pickup(15, 0, "rail"), Pickup(16, 0, "mega")]
    )
    assert group(items.counts(0), "first_item") == {"rail": 1}
    assert group(items.counts(0), "pickup_after_death") == {"4": 1}
    assert group(items.counts(1), "pickup_after_kill") == {"1": 1}


def test_a_suicide_is_no_kill():
    assert not group(fed(Items(3), [Kill(1, 0, 0), Pickup(2, 0, "rail")]).counts(0), "pickup_after_kill")


def test_a_life_is_followed_from_its_pickups_to_its_end():
    events = [
        Kill(0, 0, 1, "gun"),
        Pickup(2, 0, "rail", "weapon"),
        Pickup(3, 0, "shard", "armor"),
        Pickup(9, 0, "rail", "weapon"),
        Kill(11, 1, 0, "rail"),
        Kill(20, 0, 1, "gun"),
        Kill(25, 1, 0, "gun"),
    ]
    counts = fed(Items(3), events).counts(0)
    assert group(counts, "item_run") == {"rail, then shard": 1}
    assert group(counts, "rearming") == {"rail anew": 1, "rail again": 1}
    assert group(counts, "weapon_choice") == {"rail after taking rail": 1, "gun after taking nothing": 1}
    assert group(counts, "life") == {"16": 1}
    assert group(counts, "pickups_in_life") == {"2": 1}


def test_a_log_without_pickups_gives_only_the_length_of_lives():
    assert fed(Items(3), [Kill(0, 0, 1), Kill(2, 1, 0), Kill(5, 0, 1)]).counts(0) == {"life:4": 1}
