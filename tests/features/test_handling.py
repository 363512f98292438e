from sidecar.events import Input
from sidecar.features.handling import Handling
from tests.support.counting import fed, group


def test_turns_are_counted_by_size_and_by_how_they_change():
    counts = fed(
        Handling(3), [Input(t, 0, dyaw=dyaw) for t, dyaw in enumerate([2, 2, 2.2, -8, 0, 0])]
    ).counts(0)
    assert group(counts, "turn_step") == {"2.00": 3, "8.00": 1}
    assert group(counts, "turn_change") == dict.fromkeys(
        ["starts", "holds its speed", "glides", "reverses", "stops"], 1
    )


def test_keys_are_counted_by_order_and_length():
    counts = fed(Handling(3), [Input(0, 0, forward=1), Input(0.25, 0, forward=1, right=-1)]).counts(0)
    assert group(counts, "key_order") == {"still to forward": 1, "forward to forward left": 1}
    assert counts["key_hold:forward for about 200 ms"] == 1
