from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from sidecar.features.window import MAX_KEYS, Window

periods = st.lists(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 9))), min_size=1, max_size=12)


@given(periods, st.integers(1, 5))
def test_window_equals_a_recount_of_its_periods(history, length):
    window = Window(length)
    for number, period in enumerate(history):
        if number:
            window.roll()
        for key, amount in period:
            window.total[key] += amount
        recount = Counter()
        for earlier in history[max(0, number + 1 - length) : number + 1]:
            for key, amount in earlier:
                recount[key] += amount
        assert window.recent() == recount


def test_invented_keys_do_not_push_out_the_first_ones():
    window = Window(3)
    window.total["rocket"] += 2
    window.total.update(dict.fromkeys(range(2 * MAX_KEYS), 1))
    window.roll()
    assert len(window.total) == MAX_KEYS
    assert window.total["rocket"] == 2
