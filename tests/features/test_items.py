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
