"""The matrices and the model of rates that teams, pacts and feeding share."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import nbinom

from sidecar.analysis.rates import PairRates, RatePrior, log_likelihood
from sidecar.analysis.roster import ranks_within

EXPOSURE = 1 - np.eye(6)
MEANS = 200 * np.outer([4, 1, 1, 0.5, 1, 2], [1, 3, 1, 1, 0.5, 1]) * EXPOSURE


@pytest.mark.parametrize("prior", [RatePrior(5, 20), RatePrior(8, 20, outlier_odds=0.1)])
def test_many_counts_give_back_their_means(prior):
    rates = PairRates(MEANS, EXPOSURE, prior)
    for mean in (rates.fitted(), rates.held_out()[0], rates.unshrunk()[0]):
        assert mean == pytest.approx(MEANS, rel=0.05)


def test_a_pair_without_weight_is_predicted_from_the_rest_and_distorts_nobody():
    weight = np.ones((6, 6))
    weight[0, 1] = weight[1, 0] = 0
    mean, _ = PairRates(MEANS * weight, EXPOSURE, RatePrior(1, 1), weight).held_out()
    assert mean == pytest.approx(MEANS, rel=0.05)


def test_likelihood_ratios_are_those_of_the_negative_binomial():
    means = np.array([2.0, 9.0])
    ours, scipys = log_likelihood(5, means, 3.0), nbinom.logpmf(5, 3, 3 / (3 + means))
    assert np.diff(ours) == pytest.approx(np.diff(scipys))


@given(st.lists(st.integers(0, 5)))
def test_entries_are_numbered_within_their_group(groups):
    ranks = ranks_within(np.array(groups, dtype=np.intp))
    assert ranks.tolist() == [groups[:at].count(group) for at, group in enumerate(groups)]
