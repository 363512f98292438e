import pytest

from sidecar.analysis.identity.explain import phrase_of


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("blow_gap:64", "often goes over a minute between hits"),
        ("pickup_gap:4", "often goes 4 to 8 seconds between pickups"),
        ("aim/sniper_rifle:hits", "is more accurate than others with sniper rifle"),
        ("weapon:{often}", "often fights with {often}"),
        ("damage:64", None),
    ],
)
def test_habits_read_plainly_or_are_left_out(name, phrase):
    assert phrase_of(name, more=True) == phrase
