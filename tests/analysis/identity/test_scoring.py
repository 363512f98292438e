from dataclasses import replace

import numpy as np
import pytest

from sidecar.analysis.identity.params import IdentityModel, default_params
from sidecar.analysis.identity.scoring import Scores, assign, fuse, likeliest, posterior, simultaneous
from sidecar.events import Join
from sidecar.match.session import PlayerSession


def session_acting(*times):
    session = PlayerSession(0, Join(0, 0, "p"), 0)
    for t in times:
        session.act(t)
    return session


def test_rivals_share_one_known_player_as_enumeration_says():
    chances = assign(np.log([[9.0], [3.0]]), ~np.eye(2, dtype=bool))
    assert chances[:, 0] == pytest.approx([9 / 13, 3 / 13])


def test_sessions_that_never_overlapped_may_be_the_same_player():
    chances = assign(np.log([[9.0], [3.0]]), np.zeros((2, 2), dtype=bool))
    assert chances[:, 0] == pytest.approx([0.9, 0.75])


def test_the_weaker_claim_gives_way_to_its_second_choice():
    chances = assign(np.log([[1000.0, 0.01], [20.0, 10.0]]), ~np.eye(2, dtype=bool))
    assert chances.argmax(axis=1).tolist() == [0, 1]


def test_likeliest_ranks_and_leaves_out_the_impossible():
    assert likeliest(np.array([0.1, 0.0, 0.5]), 5) == [2, 0]
    assert likeliest(np.array([0.1, 0.2, 0.5]), 2) == [2, 1]


def test_the_posterior_leaves_a_share_to_the_stranger():
    assert posterior(np.log([2.0, 1.0])) == pytest.approx([0.5, 0.25])


def test_views_are_weighted_only_for_the_probes_on_which_they_meet():
    ratios = {"play": np.array([[2.0, -2.0], [2.0, -2.0]]), "technique": np.array([[1.0, 1.0], [0.0, 0.0]])}
    fusion = [{"play": 0.5, "technique": 3.0}, {"play": 0.0, "absent": 1.0}]
    assert fuse(ratios, fusion, (2, 2)).tolist() == [[4, 2], [2, -2]]


@pytest.mark.parametrize(
    ("times", "together"),
    [((505, 515, 525), True), ((515,), False), ((600, 610, 620), False), ((1, 2, 3, 900, 901), False)],
    ids=["interleaved", "idle", "afterwards", "before-and-after"],
)
def test_only_real_play_at_the_same_time_counts(times, together):
    found = simultaneous([session_acting(500, 510, 520), session_acting(*times)], 1000, 3)
    assert found.tolist() == [[False, together], [together, False]]


@pytest.mark.parametrize("rarity", [8.0, 20.0])
def test_however_rare_a_name_is_play_has_the_last_word(rarity):
    by_view = {"nickname": np.full((3, 1), rarity), "play": np.array([[2.0], [0.0], [-4.0]])}
    params = replace(default_params(), model=IdentityModel(1, {}))
    alike, at_the_door, unlike = posterior(Scores(by_view, np.full((3, 1), -3.0)).log_odds(params))[:, 0]
    assert unlike < params.link_lapses_p < params.watchlist_p < at_the_door < 0.9 < alike
