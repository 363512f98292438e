from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from sidecar.events import Hurt, Join, Kill
from sidecar.features.engagements import MAX_LATEST, Engagements
from sidecar.match.session import PlayerSession

SESSIONS = [PlayerSession(slot, Join(0.0, slot, f"P{slot}"), 0.0) for slot in range(3)]


def tell(fights, *blows):
    for kind, t, attacker, victim in blows:
        actor = None if attacker is None else SESSIONS[attacker]
        fights.listeners()[kind](kind(t, victim, attacker), actor, SESSIONS[victim], t)
    return fights


def test_a_burst_that_ends_in_a_kill_is_one_engagement():
    fights = tell(Engagements(3), (Hurt, 0, 0, 1), (Hurt, 2, 0, 1), (Hurt, 4, 0, 1), (Kill, 5, 0, 1))
    assert fights.engagements == fights.openings == {(0, 1): 1}


def test_a_pause_or_a_death_ends_an_engagement():
    fights = tell(Engagements(3), (Hurt, 0, 0, 1), (Kill, 4, 0, 1), (Hurt, 5, 0, 1))
    assert fights.engagements == {(0, 1): 3}
    assert [row.start for row in fights.rows if row.opening] == [0, 4, 5]


def test_return_fire_is_an_engagement_but_no_new_fight():
    fights = tell(Engagements(3), (Hurt, 0, 0, 1), (Kill, 1, 1, 0))
    assert fights.engagements == {(0, 1): 1, (1, 0): 1}
    assert fights.openings == {(0, 1): 1}


def test_the_world_and_oneself_are_no_opponents():
    fights = tell(Engagements(3), (Hurt, 0, None, 1), (Kill, 1, None, 1), (Hurt, 2, 0, 0), (Kill, 3, 0, 0))
    assert fights.engagements == {}


slots = st.integers(0, 2)


@given(st.lists(st.tuples(st.sampled_from([Hurt, Kill]), st.integers(0, 5), slots, slots, st.booleans())))
def test_rolling_moves_the_window_and_changes_no_total(script):
    rolled, unrolled, now, periods = Engagements(2), Engagements(2), 0.0, [Counter()]
    for kind, wait, attacker, victim, roll in script:
        now += wait
        if roll:
            rolled.roll(now)
            periods.append(Counter())
        before = unrolled.engagements.get((attacker, victim), 0)
        for fights in (rolled, unrolled):
            tell(fights, (kind, now, attacker, victim))
        periods[-1][attacker, victim] += unrolled.engagements.get((attacker, victim), 0) - before
    assert rolled.engagements == unrolled.engagements
    assert rolled.openings == unrolled.openings
    assert rolled.part(in_window=True).engagements == sum(periods[-2:], Counter())


def test_a_long_match_keeps_its_window_and_its_latest_engagements():
    fights = Engagements(2)
    for t in range(5 * MAX_LATEST):
        fights.roll(t)
        tell(fights, (Kill, t, t % 2, 2))
        assert fights.part(in_window=True).engagements == ({(0, 2): 1, (1, 2): 1} if t else {(0, 2): 1})
        assert len(fights.latest(t + 1)) == min(t + 1, MAX_LATEST)
        assert fights.latest(1) == [(t % 2, 2)]


def test_the_table_holds_each_engagement_from_first_hit_to_last():
    fights = tell(Engagements(3), (Hurt, 0, 0, 1), (Kill, 1, 2, 0), (Hurt, 1.5, 1, 0), (Kill, 2, 0, 1))
    rows = [(row.start, row.end, row.hits, row.opening, row.fatal) for row in fights.rows]
    assert rows == [(0, 2, 2, True, True), (1, 1, 1, True, True), (1.5, 1.5, 1, False, False)]
    assert fights.kills == [(1, 2, 0), (2, 0, 1)]
