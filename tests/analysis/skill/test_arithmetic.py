"""The package's own sums, against the libraries that they stand in for."""

import random
from statistics import median, quantiles

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openskill.models import BradleyTerryFull
from scipy.optimize import minimize
from scipy.stats import spearmanr

from sidecar.analysis.skill.rating import NEWCOMER, Evidence, RatingState
from sidecar.analysis.skill.results import BETA, bradley_terry, pair_weight
from sidecar.analysis.skill.smurf import DEBUTS, MIN_FIGHTS, NewcomerStats, usual_debut
from sidecar.analysis.skill.train import MIN_FLOOR, calibrate, spearman
from sidecar.state import StateCache


@given(st.lists(st.tuples(st.floats(-6, 6), st.floats(0.05, 1)), min_size=2, max_size=20))
def test_a_finishing_order_moves_beliefs_as_in_openskill(order):
    model = BradleyTerryFull(beta=BETA, tau=0.0, gamma=lambda _, players, *__: pair_weight(players))
    theirs = [(each.mu, each.sigma**2) for (each,) in model.rate([[model.rating(*one)] for one in order])]
    ours = bradley_terry([mean for mean, _ in order], [deviation**2 for _, deviation in order])
    assert np.array(ours) == pytest.approx(np.array(theirs), abs=1e-9)


@pytest.mark.parametrize("gain", [-0.3, 0.0, 0.1, 1.0])
@pytest.mark.parametrize(("floor", "noise"), [(0.0, 1.0), (1.0, 30.0), (5.0, 300.0)])
def test_a_calibration_is_as_likely_as_the_one_that_scipy_finds(gain, floor, noise):
    random = np.random.default_rng(1)
    skill, amount, weight = random.normal(size=300), random.gamma(2, 15, 300), random.uniform(0.1, 1, 300)
    measured = gain * skill + 0.5 * random.normal(size=300) * np.sqrt(floor + noise / amount)

    def surprise(logs):
        gain, floor, noise = np.exp(logs)
        explained = 1 / (1 + floor + noise / amount)
        errors = (skill - explained * measured / gain) ** 2
        return np.average(errors / (1 - explained) + np.log(1 - explained), weights=weight)

    theirs = minimize(
        surprise, np.log([0.5, 1, 10]), bounds=np.log([(1e-3, 1e3), (MIN_FLOOR, 1e3), (5, 1e5)])
    )
    ours = calibrate(measured, amount, skill, weight)
    assert ours.floor >= MIN_FLOOR
    assert surprise(np.log([ours.gain, ours.floor, ours.noise])) < theirs.fun + 1e-5


def test_ties_are_ranked_as_in_scipy():
    one, other = np.random.default_rng(1).integers(0, 5, (2, 50)).astype(float)
    assert spearman(one, one + other) == pytest.approx(spearmanr(one, one + other).statistic)


def test_the_usual_debut_follows_every_change_and_erasure():
    state_cache, draw = StateCache(), random.Random(1)
    table = state_cache.table(DEBUTS, "arena")
    for _ in range(300):
        debut = NewcomerStats(1, draw.randrange(30), draw.randrange(30), draw.randrange(10, 40))
        table.put((str(draw.randrange(20)), ""), debut if draw.random() < 0.8 else None)
        but = str(draw.randrange(20))
        others = [each for (id_, _), each in table.states.items() if id_ != but and each.fights >= MIN_FIGHTS]
        usual = usual_debut(state_cache, "arena", but)
        if len(others) < 3:
            assert usual is None
            continue
        assert usual.count == len(others)
        assert [usual.rating, usual.strong_rating] == pytest.approx(quantiles(d.rating for d in others)[1:])
        assert usual.share == pytest.approx(median(d.kills / d.fights for d in others))
        assert usual.strong_log_ratio == pytest.approx(quantiles(d.log_ratio for d in others)[2])


def test_first_matches_on_two_servers_at_once_carry_the_other_kind_of_mode_over_once():
    first = RatingState(carried=Evidence(2.0, 3.0, 1.0), matches=1)
    assert NEWCOMER.then(first).then(first).carried == first.carried
