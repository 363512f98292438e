from click.testing import CliRunner

from sidecar.analysis.identity.params import IdentityModel, ViewCalibration
from tests.support.command import native
from tests.support.regulars import history
from tools.fit_identity import STRANGER, fit, guesses_in, main


def test_trials_hold_strangers_and_a_fit_beats_the_prior(tmp_path):
    (tmp_path / "games.jsonl").write_bytes(native(history(8)))
    guesses, blank = guesses_in(tmp_path / "games.jsonl"), IdentityModel(1, {"play": ViewCalibration(0, 0)})
    assert (guesses.truth == STRANGER).mean() == 0.25
    assert guesses.loss(fit([guesses], blank)) < guesses.loss(blank) / 2


def test_a_log_in_which_nobody_returns_writes_no_model(tmp_path):
    log, out = tmp_path / "games.jsonl", tmp_path / "identity.json"
    log.write_bytes(native(history(1)))
    result = CliRunner().invoke(main, [str(log), "--out", str(out)])
    assert result.exit_code == 2
    assert "no players who come back" in result.output
    assert not out.exists()
