"""The quick forms of the sums, against plain ones."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.analysis.collusion import pact_model
from sidecar.analysis.roster import ranks_within

fights, expectations, shapes = st.integers(0, 300), st.floats(0.01, 300), st.floats(0.5, 30)


def updated(before, seen, expected, shape, restraint=None):
    by_sight = None if restraint is None else np.array([restraint])
    return pact_model.updated(np.array(before)[:, None], *np.array([[seen], [expected], [shape]]), by_sight)


@given(st.integers(4, 64), fights, expectations, shapes, st.none() | st.floats(-30, 30))
def test_the_ledger_and_the_lobby_update_a_belief_alike(players, seen, expected, shape, restraint):
    match = pact_model.prior(players), seen, expected, shape, restraint
    assert pact_model.one_updated(*match) == pytest.approx(updated(*match).ravel().tolist())


@given(st.integers(), fights, expectations, shapes)
def test_no_count_of_fights_moves_the_odds_further_than_a_tick_assumes(seed, seen, expected, shape):
    draw = random.Random(seed).random
    before = np.array([draw() ** 8 + 1e-6 for _ in pact_model.RATIOS])
    before /= before.sum()
    was, now = (
        pact_model.pact_chance(before),
        pact_model.pact_chance(updated(before, seen, expected, shape))[0],
    )
    assert now / (1 - now) <= pact_model.MOST_FROM_FIGHTS * was / (1 - was)


@given(st.lists(st.integers(0, 5)))
def test_entries_are_numbered_within_their_group(groups):
    ranks = ranks_within(np.array(groups, dtype=np.intp))
    assert ranks.tolist() == [groups[:at].count(group) for at, group in enumerate(groups)]
