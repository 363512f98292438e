import numpy as np
import pytest

from sidecar.analysis.identity.metric import Metric
from sidecar.analysis.identity.params import default_params
from sidecar.analysis.identity.profiles import FeatureVector, dense, greatest


def test_a_matrix_holds_the_habits_asked_for_and_no_others():
    vector = FeatureVector.of(1, np.array([7, 8, 5, 2**32 - 1], dtype=np.uint32), np.arange(1.0, 5))
    assert dense([None, vector], np.array([5, 7, 9], dtype=np.uint32)).tolist() == [[0, 0, 0], [3, 1, 0]]


def test_of_equally_marked_habits_the_first_are_kept():
    assert greatest(np.array([1.0, 2, 0, 2, 5, 2]), 3).tolist() == [1, 3, 4]


def test_the_whitening_undoes_the_covariance_and_remembered_rows_are_those_computed():
    dice, codes = np.random.default_rng(0), np.arange(75, dtype=np.uint32)
    people = [[FeatureVector.of(0.5, codes, dice.normal(size=75)) for _ in range(4)] for _ in range(5)]
    metric = Metric.fit(people, "input", default_params())
    covariance = np.linalg.inv(metric.whitening @ metric.whitening.T)
    assert np.sqrt(covariance.diagonal()) == pytest.approx(metric.spread)
    for asked in (people[0], [None, *people[1], *people[0]]):
        assert metric.project(asked) == pytest.approx(metric.deviations(asked) @ metric.whitening)
