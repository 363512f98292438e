from hypothesis import given
from hypothesis import strategies as st

from sidecar.events import SPECTATOR, Join
from sidecar.match.session import GRACE_S, PlayerSession


def session(*acted_at, seated=0):
    made = PlayerSession(0, Join(seated, 0, "Marnix"), seated)
    for now in acted_at:
        made.act(now)
    return made


def test_a_long_silence_is_not_play():
    assert session(10, 40, 500, 510).intervals(515) == [(0, 40 + GRACE_S), (500 - GRACE_S, 515)]


def test_someone_who_does_nothing_never_played():
    assert session().played_s(600) == 0


def test_watching_ends_play_at_once():
    watcher = session(10)
    watcher.change_team(SPECTATOR, 15)
    assert watcher.played_s(100) == 15


def test_time_together_is_the_overlap():
    assert session(10, 60).together_s(session(55, 100, seated=50), 200) == 60 + GRACE_S - 50


@given(st.lists(st.tuples(st.integers(0, 200), st.sampled_from(["act", "leave", "back", "watch", "play"]))))
def test_spells_are_in_order_and_never_overlap(story):
    player, now = session(), 0
    for wait, deed in story:
        now += wait
        if not player.present:
            if deed == "back":
                player.come_back(Join(now, 0, "Marnix"), now)
        elif deed == "leave":
            player.leave(now)
        elif deed in ("watch", "play"):
            player.change_team(SPECTATOR if deed == "watch" else None, now)
        else:
            player.act(now)
    edges = [0, *(edge for interval in player.intervals(now) for edge in interval), now]
    assert edges == sorted(edges)
