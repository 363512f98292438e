from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from sidecar.features.window import MAX_NAMES, SlidingCounts

writes = st.tuples(st.integers(0, 2), st.sampled_from("abc"), st.integers(1, 9))
histories = st.lists(st.lists(writes, max_size=6), min_size=1, max_size=12)


def recount(periods, owner):
    found = Counter()
    for who, name, amount in (write for period in periods for write in period):
        found[name] += amount * (who == owner)
    return +found


@given(histories, st.integers(1, 5))
def test_every_span_equals_a_recount_of_its_periods(history, length):
    counts = SlidingCounts(length)
    for number, period in enumerate(history, 1):
        for owner, name, amount in period:
            counts[owner][name] += amount
        start = max(0, number - length)
        for owner in range(3):
            assert counts.of(owner) == recount(history[:number], owner)
            assert counts.part(in_window=True).of(owner) == recount(history[start:number], owner)
            assert counts.part(in_window=False).of(owner) == recount(history[:start], owner)
        assert all(len(notes) <= length for notes in counts._notes.values())
        counts.roll()


def test_invented_names_do_not_push_out_the_first_ones():
    counts = SlidingCounts(3)
    counts[0]["rocket"] += 2
    counts[0].update(dict.fromkeys(range(2 * MAX_NAMES), 1))
    counts.roll()
    counts[0]["rocket"] += 1
    assert len(counts.of(0)) == MAX_NAMES
    assert counts.of(0)["rocket"] == 3
