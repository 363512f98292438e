from dataclasses import replace

import numpy as np
from click.testing import CliRunner

from sidecar.analysis.identity.params import IdentityModel, ViewCalibration, default_params
from sidecar.analysis.identity.scoring import Scores
from sidecar.lab.identity.guesses import Guesses
from tests.support.command import native
from tests.support.regulars import history
from tools.fit_identity import fit_scales, fit_weights, main, scale_trials


def test_trials_hold_strangers_and_a_fit_beats_the_prior(tmp_path):
    (tmp_path / "games.jsonl").write_bytes(native(history(8)))
    [trials] = scale_trials(tmp_path / "games.jsonl")
    blank = replace(default_params(), model=IdentityModel(1, {"play": ViewCalibration(0, 0)}))
    fitted = fit_scales([trials], blank)
    assert trials.own.any(axis=1).mean() == 0.75
    assert trials.guesses(fitted).loss(fitted) < trials.guesses(blank).loss(blank) / 2


def test_a_view_that_claims_twice_what_it_knows_is_halved():
    dice = np.random.default_rng(0)
    own = np.eye(5, dtype=bool)[dice.integers(5, size=2000), :4]
    true_ratios = 2 * dice.normal(2 * own, 1) - 2
    guesses = Guesses(Scores({"settings": 2 * true_ratios}, np.zeros(own.shape)), own)
    assert 0.45 < fit_weights([guesses], default_params()).model.fusion[-1]["settings"] < 0.6


def test_a_view_that_claims_half_what_it_knows_still_counts_once():
    dice = np.random.default_rng(0)
    own = np.eye(5, dtype=bool)[dice.integers(5, size=2000), :4]
    guesses = Guesses(Scores({"settings": dice.normal(2 * own, 1) - 1}, np.zeros(own.shape)), own)
    assert fit_weights([guesses], default_params()).model.fusion[-1] == {"settings": 1}


def test_a_log_in_which_nobody_returns_writes_no_model(tmp_path):
    log, out = tmp_path / "games.jsonl", tmp_path / "identity.json"
    log.write_bytes(native(history(1)))
    result = CliRunner().invoke(main, [str(log), "--out", str(out)])
    assert result.exit_code == 2
    assert "no players who come back" in result.output
    assert not out.exists()
