import json
import random
import subprocess
import sys

import msgspec
import numpy as np
import pytest

from sidecar.analysis.shipped import MODELS
from sidecar.analysis.skill.model import RapidModel, shipped
from sidecar.analysis.skill.train import MIN_FLOOR, calibrate
from sidecar.errors import SidecarError
from sidecar.events import MatchVoid
from sidecar.ids import name_id
from sidecar.lab.skill.training import collect, train
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache, tombstone
from sidecar.store import Store
from tests.support import needs
from tests.support.skilled import deathmatch, solo_run, write_log
from tools import build_skill_model

STRAFING = {f"Runner{n}": n / 11 for n in range(12)}


def sidecar(*args):
    command = [sys.executable, "-m", "sidecar", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def games_of(tmp_path, matches, state_cache=None):
    return collect([write_log(tmp_path / "games.jsonl", matches)], AnalysisSettings(), state_cache)


def runs():
    return [solo_run(name, share, seed) for name, share in STRAFING.items() for seed in range(3)]


def test_a_trained_model_replaces_the_shipped_one(tmp_path):
    """On this server strafing marks the weak, which is the opposite of what the shipped model believes."""
    labels = tmp_path / "labels.csv"
    labels.write_text("name,skill\n\x1b[2JGhost,1\n" + "".join(f"{n},{-s}\n" for n, s in STRAFING.items()))
    log = write_log(tmp_path / "taught.jsonl", runs())
    done = sidecar("train", "skill", log, "--labels", labels, "--state", tmp_path / "state")
    assert done.returncode == 0, done.stderr
    assert "12 people" in done.stdout
    assert "for the model in use, better" in done.stdout
    with Store(tmp_path / "state", ()) as store:
        assert msgspec.json.decode(store.load().models["skill/maze"], type=RapidModel).labelled
    assert "not in the logs (1): [2JGhost" in done.stdout
    new = write_log(tmp_path / "new.jsonl", [solo_run("Still", 0.1), solo_run("Weaver", 0.9)])

    def best(*flags):
        lines = map(json.loads, sidecar("replay", new, "--json", *flags).stdout.splitlines())
        finals = [
            line["payload"] for line in lines if "/skill/" in line["topic"] and line["payload"]["final"]
        ]
        return max(finals, key=lambda payload: payload["rating"])["player"]["name"]

    assert (best(), best("--state", tmp_path / "state")) == ("Weaver", "Still")


def test_without_labels_it_learns_from_the_regulars(tmp_path):
    skills = {f"Regular{n}": n / 3 for n in range(8)}
    (trained,) = train(games_of(tmp_path, [deathmatch(skills, seed) for seed in range(8)]), None)
    assert trained.people == {"play": 8}
    assert trained.figures["play"][-1].spearman > 0.7
    assert msgspec.json.decode(trained.model.encode(), type=RapidModel) == trained.model


def test_a_model_that_is_worse_than_the_one_in_use_is_not_saved(tmp_path):
    labels = {name: -share for name, share in STRAFING.items()}
    state_cache = StateCache()
    (good,) = train(games_of(tmp_path, runs()), labels)
    state_cache.models["skill/maze"] = good.model.encode()
    few = [solo_run(name, share) for name, share in list(STRAFING.items())[::2]]
    (poor,) = train(games_of(tmp_path, few), labels, state_cache)
    assert poor.figures["input"][0].spearman > 0
    assert poor.comparisons["input"].lost
    assert not poor.model.parts


def test_random_labels_are_not_reported_as_learned(tmp_path):
    """Each person has a habit to be known by, so a split that leaked people would score high."""
    games, dice = games_of(tmp_path, runs()), random.Random(0)
    tries = [train(games, {name: dice.random() for name in STRAFING})[0] for _ in range(4)]
    assert sum(each.figures["input"][0].spearman for each in tries) / len(tries) < 0.2
    assert any(not each.model.parts for each in tries)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (None, "needs 6 regulars .* have 0"),
        ({"Runner1": 1, "Nobody": 2}, "needs 6 labelled people, and these logs have 1"),
        (dict.fromkeys(STRAFING, 3), "same skill"),
    ],
)
def test_too_little_to_learn_from_is_said(tmp_path, labels, cause):
    with pytest.raises(SidecarError, match=cause):
        train(games_of(tmp_path, runs()), labels)


def test_warm_ups_and_erased_players_teach_nothing(tmp_path):
    state_cache = StateCache()
    state_cache.tombstones[tombstone(name_id("Gone"))] = 1e9
    match = deathmatch({"Ada": 0, "Bo": 0, "Gone": 0}, seconds=100)
    (game,) = games_of(
        tmp_path,
        [[*match[:-1], MatchVoid(100), match[-1]], deathmatch({"Cy": 0, "Di": 0, "Gone": 0})],
        state_cache,
    )
    assert {each.player for each in game.examples} == {name_id("Cy"), name_id("Di")}


@pytest.mark.corpus
def test_the_shipped_model_is_what_its_command_builds(tmp_path, capsys):
    corpus, out = needs.corpus(), tmp_path / "skill.json"
    logs = sorted(corpus.glob("communities/*/games.log.xz"))
    inputs = ["--input-log", corpus / "inputs/heretic.jsonl.xz", "--labels", corpus / "inputs/skill.csv"]
    build_skill_model.main([*map(str, [*logs, *inputs, "--out", out])], standalone_mode=False)
    built = msgspec.json.decode(out.read_bytes(), type=RapidModel)
    assert built.parts.keys() == shipped().parts.keys()
    for source, part in shipped().parts.items():
        # The margins are one step of rounding, which another machine's arithmetic may tip.
        calibrations = (msgspec.structs.astuple(each.calibration) for each in (built.parts[source], part))
        assert next(calibrations) == pytest.approx(next(calibrations), rel=2e-3)
        for new, old in zip(built.parts[source].curves, part.curves, strict=True):
            assert new.feature == old.feature
            assert new.knots + new.values == pytest.approx(old.knots + old.values, abs=2e-5)
    assert capsys.readouterr().out in (MODELS / "skill.md").read_text(encoding="utf-8")


def test_a_calibration_recovers_the_gain_and_the_error_of_a_score():
    dice = np.random.default_rng(1)
    skill, amount = dice.normal(size=20_000), dice.gamma(2, 15, 20_000)
    measured = 0.4 * (skill + dice.normal(size=20_000) * np.sqrt(1.5 + 30 / amount))
    found = calibrate(measured, amount, skill, np.ones(20_000))
    assert (found.gain, found.floor, found.noise) == pytest.approx((0.4, 1.5, 30), rel=0.2)
    assert calibrate(skill, amount, skill, np.ones(20_000)).floor == MIN_FLOOR


@pytest.mark.parametrize("gain", [-0.3, 0.0])
def test_a_score_that_says_nothing_or_the_opposite_is_not_trusted(gain):
    dice = np.random.default_rng(1)
    skill, amount = dice.normal(size=3000), dice.gamma(2, 15, 3000)
    found = calibrate(gain * skill + dice.normal(size=3000), amount, skill, np.ones(3000))
    assert found.floor + found.noise / 30 > 50
