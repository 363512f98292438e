import numpy as np
import pytest
from scipy.stats import chi2

from sidecar.lab.baselines.teams import (
    Variant,
    chi_squared,
    factor_groups,
    principal_loadings,
    rightly_placed,
    varimax,
)

# Harman's five socio-economic variables (Modern Factor Analysis, 1976), the textbook case for this method.
HARMAN = np.array(
    [
        [5700, 1000, 3400, 3800, 4000, 8200, 1200, 9100, 9900, 9600, 9600, 9400],
        [12.8, 10.9, 8.8, 13.6, 12.8, 8.3, 11.4, 11.5, 12.5, 13.7, 9.6, 11.4],
        [2500, 600, 1000, 1700, 1600, 2600, 400, 3300, 3400, 3600, 3300, 4000],
        [270, 10, 10, 140, 140, 60, 10, 60, 180, 390, 80, 100],
        [25000, 10000, 9000, 25000, 25000, 12000, 16000, 14000, 18000, 25000, 12000, 13000],
    ]
)
TWO_TEAMS = 100.0 * np.kron([[0, 1], [1, 0]], np.ones((3, 3)))
TRUTH = dict(enumerate("rrrbbb"))


def test_two_components_of_harmans_data_explain_ninety_percent():
    assert (principal_loadings(HARMAN) ** 2).sum(axis=0) == pytest.approx([2.8733, 1.7967], abs=1e-4)


def test_varimax_gives_the_published_pattern():
    published = [[0.016, 0.994], [0.941, 0.009], [0.137, 0.980], [0.825, 0.447], [0.968, 0.006]]
    assert np.abs(varimax(principal_loadings(HARMAN))) == pytest.approx(np.array(published), abs=1e-3)


def test_varimax_undoes_a_rotation_of_four_factors():
    simple = np.repeat(np.diag([0.9, 0.8, 0.7, 0.6]), 2, axis=0)
    rotation, _ = np.linalg.qr(np.random.default_rng(1).normal(size=(4, 4)))
    assert np.abs(varimax(simple @ rotation)) == pytest.approx(simple, abs=1e-4)


def test_centring_folds_two_clean_teams_into_one_factor():
    assert factor_groups(TWO_TEAMS, Variant()) == [set(range(6))]
    assert rightly_placed(factor_groups(TWO_TEAMS, Variant(centred=False)), TRUTH) == 6


def test_self_damage_puts_a_player_with_those_who_shoot_them_unless_left_out():
    damage = TWO_TEAMS + np.diag([5000, 0, 0, 0, 0, 0])
    assert {0, 3, 4, 5} in factor_groups(damage, Variant(centred=False))
    assert {0, 1, 2} in factor_groups(damage, Variant(centred=False, self_damage=False))


def test_forcing_keeps_k_factors_whatever_they_explain():
    damage = np.roll(np.eye(6), 1, axis=1)
    assert len(factor_groups(damage, Variant(centred=False), 2)) == 6
    assert len(factor_groups(damage, Variant(centred=False, forced=True), 2)) == 2


def test_nobody_fighting_gives_no_factors():
    assert factor_groups(np.zeros((4, 4)), Variant()) == []


@pytest.mark.parametrize(
    ("groups", "right"),
    [
        ([{0, 1, 2}, {3, 4, 5}], 6),
        ([{0, 1, 2, 3}, {4, 5}], 5),
        ([{0, 1, 3}, {4, 5}], 2),  # half is no majority
        ([{0, 1, 2}, {3}], 3),  # alone on a factor
        ([{0, 1, 2}, {2, 3, 4, 5}], 5),  # on two factors
        ([{0, 1, 2}, set(), {3, 4, 5}], 3),  # beyond the first k
    ],
)
def test_the_majority_rule(groups, right):
    assert rightly_placed(groups, TRUTH) == right


def test_chi_squared_reproduces_the_papers_forced_team_deathmatch():
    """Table 4 has 34 right and 2 wrong in four games. It omits the games' sizes; these fit its totals."""
    test = chi_squared([(8, 0), (8, 0), (9, 1), (9, 1)])
    assert test == pytest.approx((28.8, 7, chi2.sf(28.8, 7)))
