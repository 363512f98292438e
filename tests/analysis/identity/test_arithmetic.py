"""The fast ways of handling sketches, against the plain ones."""

import numpy as np
import pytest

from sidecar.analysis.identity.columns import Columns
from sidecar.analysis.identity.metric import Metric
from sidecar.analysis.identity.profiles import MAX_HABITS, FeatureVector, greatest


def test_codes_that_share_their_low_bits_keep_their_own_columns():
    columns = Columns(np.array([5, 5 + 2**20, 5 + 2**30], dtype=np.uint32))
    vector = FeatureVector.of(
        1, np.array([5 + 2**20, 5 + 2**25, 5, 2**32 - 1], dtype=np.uint32), np.arange(1.0, 5)
    )
    assert columns.table([vector]).tolist() == [[3, 1, 0]]


def test_of_equally_marked_habits_the_first_are_kept():
    assert greatest(np.array([1.0, 2, 0, 2, 5, 2]), 3).tolist() == [1, 3, 4]


@pytest.mark.parametrize("habits", [0, 7, MAX_HABITS + 300])
def test_sketches_made_together_are_those_made_singly(habits):
    codes, weights = np.arange(habits, dtype=np.uint32), [0.25, 0.5, 0.75]
    table = np.random.default_rng(0).normal(size=(3, habits)).round(1) * [[1], [0], [1]]
    singly = [FeatureVector.of(weight, codes, row) for weight, row in zip(weights, table, strict=True)]
    assert FeatureVector.of_rows(weights, codes, table) == singly


def test_the_whitening_undoes_the_covariance_and_remembered_rows_are_those_computed():
    dice, codes = np.random.default_rng(0), np.arange(75, dtype=np.uint32)
    people = [[FeatureVector.of(0.5, codes, dice.normal(size=75)) for _ in range(4)] for _ in range(5)]
    metric = Metric.fit(people, 1.0)
    covariance = np.linalg.inv(metric.whitening @ metric.whitening.T)
    assert np.sqrt(covariance.diagonal()) == pytest.approx(metric.spread)
    for asked in (people[0], [None, *people[1], *people[0]]):
        assert metric.placed(asked) == pytest.approx(metric.deviations(asked) @ metric.whitening)
