from sidecar.events import Kill, Pickup
from sidecar.features.lives import Lives
from tests.support.counting import fed, group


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
    counts = fed(Lives(3), events).counts(0)
    assert group(counts, "item_run") == {"rail, then shard": 1}
    assert group(counts, "rearming") == {"rail anew": 1, "rail again": 1}
    assert group(counts, "weapon_choice") == {"rail after taking rail": 1, "gun after taking nothing": 1}
    assert group(counts, "life") == {"16": 1}
    assert group(counts, "pickups_in_life") == {"2": 1}


def test_a_log_without_pickups_gives_only_the_length_of_lives():
    assert fed(Lives(3), [Kill(0, 0, 1), Kill(2, 1, 0), Kill(5, 0, 1)]).counts(0) == {"life:4": 1}
