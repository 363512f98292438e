from hypothesis import given
from hypothesis import strategies as st

from sidecar.events import Kill
from sidecar.match.clock import AFTER_JUMP_S, Clock


def times(stamps):
    clock = Clock()
    return [clock.advance(Kill(stamp, 0)) for stamp in stamps]


@given(st.lists(st.none() | st.floats(-1e11, 1e11)))
def test_time_never_runs_back(stamps):
    assert times(stamps) == sorted(times(stamps))


def test_a_reset_clock_carries_on_from_where_it_was():
    assert times([780, 790, 100, 112]) == [0, 10, 10, 22]


def test_a_late_line_adds_no_time():
    assert times([10, 20, 19, 20, 21]) == [0, 10, 10, 10, 11]


def test_summer_time_is_not_an_hour_of_play():
    assert times([0, 5, 3610]) == [0, 5, 5 + AFTER_JUMP_S]


def test_without_stamps_events_move_the_clock():
    first, second = times([None, None])
    assert 0 < first < second
