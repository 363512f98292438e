import msgspec
from click.testing import CliRunner

from sidecar.analysis.identity.calibration import Scale
from sidecar.lab.identity.shipped import Guesses, fit, main
from sidecar.lab.identity.trials import STRANGER, learn, trials
from tests.support.regulars import history


def native_log(path, events):
    path.write_bytes(msgspec.json.Encoder().encode_lines(events))
    return path


def test_trials_hold_strangers_and_a_fit_beats_the_prior(tmp_path):
    guesses = Guesses.of(list(trials(learn(native_log(tmp_path / "games.jsonl", history(8))))))
    assert (guesses.truth == STRANGER).mean() == 0.25
    assert guesses.loss(fit([guesses])) < guesses.loss(Scale(0, 0)) / 2


def test_logs_that_cannot_fit_a_view_write_no_model(tmp_path):
    log, out = native_log(tmp_path / "games.jsonl", history(1)), tmp_path / "identity.json"
    result = CliRunner().invoke(main, [str(log), "--out", str(out)])
    assert result.exit_code == 2
    assert "to fit the play view" in result.output
    assert not out.exists()
