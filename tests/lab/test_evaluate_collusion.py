"""On simulated matches, which prove the plumbing and not the accuracy."""

import re
import sys

import pytest
from click.testing import CliRunner

from sidecar.cli.evaluate import evaluate
from sidecar.errors import SidecarError
from sidecar.events import Join
from sidecar.lab.collusion import evaluation as collusion_evaluation
from sidecar.lab.collusion import trials as collusion_trials
from tests.support import brawls
from tests.support.command import native


def run(folder, events, *options):
    (folder / "log").write_bytes(native(events))
    arguments = ["collusion", str(folder / "log"), *map(str, options)]
    return CliRunner().invoke(evaluate, arguments, catch_exceptions=False).stdout


def free_for_alls(count):
    return [e for seed in range(count) for e in brawls.match(brawls.joins(6), brawls.kills(seed, range(6)))]


def test_it_finds_what_it_staged_and_draws_it(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(collusion_trials, "MAX_PAIRS", 3)
    for name, value in {"MIN_PAIRS": 3, "MIN_UNTOUCHED": 15, "SENSITIVITIES": (20.0,)}.items():
        monkeypatch.setattr(collusion_evaluation, name, value)
    events = free_for_alls(10)
    seated = [Join(0.0, slot, brawls.NAMES[slot], team="rb"[slot % 2]) for slot in range(6)]
    for seed in range(5):
        events += brawls.match(seated, brawls.kills(seed, range(6), brawls.sides(2)), teams=True)
    said = run(tmp_path, events, "--out", tmp_path / "plots")
    assert re.search(r"Ours .* 100 +<\.001", said)
    assert re.search(r"Ours, on the right side .* 100 *\n", said)
    assert re.search(r"Matches over 0.9 at the end +100% \(5/5\)", said)
    assert re.search(r"after 10 matches +100% \(3/3\)", said)
    assert re.search(r"All kinds +0\.0 \(0\)", said)
    assert [path.read_bytes()[:4] for path in (tmp_path / "plots").iterdir()] == [b"\x89PNG"] * 3


def test_it_stages_cheats_in_team_matches(tmp_path, monkeypatch):
    monkeypatch.setattr(collusion_trials, "MAX_PAIRS", 3)
    monkeypatch.setattr(collusion_evaluation, "MIN_PAIRS", 3)
    seated = [Join(0.0, slot, brawls.NAMES[slot], team="rb"[slot % 2]) for slot in range(8)]
    plays = [brawls.kills(seed, range(8), brawls.sides(2)) for seed in range(10)]
    said = run(tmp_path, [e for play in plays for e in brawls.match(seated, play, teams=True)])
    for title in ("Cross-team pact", "Cross-team feeding", "Betrayal"):
        assert re.search(
            rf"{title}, in one match.*(\n +after \d+ matches.*)+\([23]/3\) *\n +someone", said
        ), said
    assert "Full pact: too few pairs with 10 free-for-alls together (0; it takes 3)" in said


def test_a_small_log_gets_no_percentages_and_no_matplotlib_gets_a_hint(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    said = run(tmp_path, free_for_alls(2), "--out", tmp_path / "plots")
    assert "too few team matches (0; it takes 5)" in said
    assert "%" not in said
    assert "pip install matplotlib" in said.splitlines()[-1]


def test_a_log_without_play_is_refused(tmp_path):
    with pytest.raises(SidecarError, match="nobody plays"):
        run(tmp_path, brawls.joins(3))
