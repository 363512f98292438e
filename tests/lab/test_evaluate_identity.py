"""On simulated matches, which prove the plumbing and not the accuracy."""

import re

import pytest
from click.testing import CliRunner

from sidecar.cli.evaluate import evaluate
from sidecar.lab.identity import evaluation as identity_evaluation
from sidecar.lab.identity import scores
from sidecar.lab.identity.scores import Method, Trial
from sidecar.lab.recorded import read_matches
from sidecar.settings import AnalysisSettings
from tests.support import regulars
from tests.support.command import native

NAMES = ["[bold]Ada[/x]", r"$\frac{$", "Cy\x1b[2J", ":smile:", "東京", "_Flo"]


def run(folder, events, *options):
    (folder / "log").write_bytes(native(events))
    arguments = ["identity", str(folder / "log"), *map(str, options)]
    return CliRunner().invoke(evaluate, arguments, catch_exceptions=False).stdout


def trial(truth, **chances):
    return Trial(truth, 3, 60.0, (chances, {}))


def test_scores_as_worked_out_by_hand():
    trials = [trial("a", a=0.9, b=0.1), trial("b", a=0.5, b=0.3), trial("c"), trial(None, c=0.9)]
    assert [scores.top(trials[:3], Method.OURS, guesses) for guesses in (1, 3)] == [(1, 3), (2, 3)]
    # The true pairs score 0.9, 0.3 and 0; the false ones 0.9, 0.5, 0.1 and six times 0.
    assert scores.verification_auc(trials, Method.OURS) == pytest.approx((8.5 + 7 + 3) / 27)
    assert scores.calibration_error(scores.reliability(trials, Method.OURS)) == pytest.approx(
        (0.5 + 2 * 0.4) / 3
    )


def test_regulars_are_recognised_and_strangers_are_never_offered(tmp_path):
    (tmp_path / "log").write_bytes(native(regulars.history(10)))
    settings = AnalysisSettings(period_s=30)
    [found] = identity_evaluation.evaluate(list(read_matches([tmp_path / "log"], settings)), settings)
    assert (found.learned, found.tried, len(found.one_match), len(found.in_a_row)) == (7, 3, 18, 6)
    for method in Method:
        for trials in (found.after_s[120], found.one_match, found.in_a_row):
            assert scores.top(trials, method, 1).percent > 80
        assert {player for each in found.in_a_row for player in each.chances[method]} <= set(found.names)
        for half in (found.among_strangers[:18], found.among_strangers[18:]):
            learned = {each.truth for each in half} - {None}
            assert len(learned) == 3
            assert {player for each in half for player in each.chances[method]} == learned


def test_later_matches_teach_nothing_and_names_stay_text(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(scores, "MIN_TRIALS", 10)
    monkeypatch.setattr(scores, "MIN_TO_CALIBRATE", 10)
    monkeypatch.setenv("SIDECAR_ANALYSIS__PERIOD_S", "30")
    events = regulars.history(7, dict(zip(NAMES, range(6), strict=True)))
    for seed in range(7, 10):
        events += regulars.match(dict(zip(NAMES, [1, 2, 3, 0, 4, 5], strict=True)), seed)
    said = run(tmp_path, events, "--out", tmp_path / "plots")
    assert re.search(r"1 match +18 +33% +\d+% +0% +33%", said)
    assert all(name in said for name in (NAMES[0], NAMES[1], "Cy[2J", NAMES[3]))
    assert "\x1b" not in said
    assert [path.read_bytes()[:4] for path in (tmp_path / "plots").iterdir()] == [b"\x89PNG"] * 4


@pytest.mark.parametrize(
    ("matches", "complaint"),
    [
        (1, "too few regulars, with 3 learned matches each (0; it takes 4)"),
        (5, "After 1 match: too few trials (12;"),
    ],
)
def test_a_small_log_says_so(tmp_path, matches, complaint):
    pytest.importorskip("matplotlib")
    said = run(tmp_path, regulars.history(matches), "--out", tmp_path / "plots")
    assert complaint in said
    assert "top-1" not in said
    assert "too small for any plot" in said
