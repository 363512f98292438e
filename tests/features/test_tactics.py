from sidecar.events import Assist, ClassChange, Fire, Heal, Hurt, Kill, Purchase, ShotHit
from sidecar.features.performance import Performance
from sidecar.features.tactics import Tactics
from tests.support.counting import fed, group, made


def test_each_round_has_its_own_order_of_purchases():
    counts = fed(Tactics(3), [Purchase(1, 0, "ak47"), Purchase(2, 0, "vest"), Purchase(90, 0, "awp")]).counts(
        0
    )
    assert group(counts, "first_buy") == {"ak47": 1, "awp": 1}
    assert group(counts, "buy_order") == {"vest right after ak47": 1}


def test_a_class_counts_only_when_fought_in():
    events = [ClassChange(1, 0, "spy"), ClassChange(2, 0, "medic"), Assist(3, 0), Kill(4, 0, 1)]
    assert group(fed(Tactics(3), events).counts(0), "class") == {"medic": 2}


def test_shots_are_no_misses_on_a_log_without_hits():
    shots = [Fire(t, 0, "rifle") for t in range(3)]
    assert not fed(Tactics(3), shots).counts(0)
    counts = fed(Tactics(3), [*shots, ShotHit(3, 0, "rifle")]).counts(0)
    assert group(counts, "aim/rifle") == {"hits": 1, "misses": 2}


def test_range_needs_both_positions():
    events = [Hurt(1, 1, 0, attacker_position=(0, 0, 0), victim_position=p) for p in ((900, 0, 0), None)]
    assert group(fed(Tactics(3), events).counts(0), "range") == {"long": 1}


def test_a_fatal_headshot_counts_once_whether_or_not_hits_are_logged():
    kill = Kill(1, 1, 0, means="headshot")
    for events in ([kill], [Hurt(1, 1, 0, location="head", damage=100), kill]):
        assert fed(made(Performance, 3), events).harm[0, 1, False].head_hits == 1


def test_healing_is_in_full_healths():
    assert fed(made(Performance, 3), [Heal(1, 0, 50), Heal(2, 0, 100)]).healing == {0: 1.5}
