"""How evidence adds up over matches, and that what version 0.1.0 stored still counts."""

from math import exp

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from sidecar.analysis.collusion.aggregates import EXCESS_TEST, PACT_TEST, PAIRS, fold_meeting
from sidecar.analysis.collusion.params import PactParams
from sidecar.analysis.collusion.sequential_test import most_from_fights, pact_log_factors
from sidecar.pipeline import Pipeline
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache
from tests.analysis.collusion.test_pacts import PACT, accused, evening


@given(st.integers(0, 300), st.floats(0.01, 300), st.floats(0.5, 30))
def test_no_count_of_fights_moves_the_odds_further_than_a_tick_assumes(seen, expected, shape):
    counts = np.array([[seen], [expected], [shape]])
    [log_factor] = pact_log_factors(*counts, None, PactParams(), teams=False)
    assert exp(log_factor) <= most_from_fights(PactParams()) * (1 + 1e-9)


def test_a_fresh_sum_is_the_shiryaev_roberts_statistic():
    assert EXCESS_TEST.before_match(7.0, age_s=0.0, prior=0.25) == pytest.approx(7.25)


@pytest.mark.parametrize("test", [PACT_TEST, EXCESS_TEST])
@pytest.mark.parametrize("total", [0.0, 1e9])
def test_an_old_sum_returns_to_the_prior(test, total):
    assert test.before_match(total, 30 * test.half_life_s, prior=0.01) == pytest.approx(0.01)


@pytest.mark.parametrize(("chance", "expected"), [(0.9, {("P00", "P01")}), (0.001, set())])
def test_a_belief_of_twelve_numbers_is_carried_on(chance, expected):
    state_cache = StateCache()
    accused(evening(PACT, matches=1), state_cache)
    table = state_cache.table(PAIRS, "arena")
    key, history = max(table.states.items(), key=lambda item: item[1].chance)
    table.put(key, replace(history, belief=(chance / 5,) * 5 + ((1 - chance) / 7,) * 7))
    assert accused(evening(PACT, matches=1, first=1), state_cache) == expected


def test_a_row_without_its_log_factor_folds_to_the_same_chance():
    pipeline = Pipeline(AnalysisSettings(enabled=("collusion",)), StateCache(), periodic=False)
    [record] = [step.record for step in [*pipeline.feed(evening(PACT, 1)), *pipeline.finish()] if step.record]
    meetings = [row.data for row in record.rows if row.aggregate is PAIRS]
    assert len(meetings) == 15
    for meeting in meetings:
        new, old = (
            fold_meeting(None, row, record.header) for row in (meeting, replace(meeting, log_factor=None))
        )
        assert old.chance == pytest.approx(new.chance, rel=0.01)
