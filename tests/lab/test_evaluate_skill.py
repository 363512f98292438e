"""Simulated players: these test the plumbing and the split, and say nothing of accuracy."""

import random
import re
from dataclasses import replace

import numpy as np
from click.testing import CliRunner

from sidecar.cli.evaluate import evaluate
from sidecar.lab.baselines import skill as skill_paper
from sidecar.lab.skill.rapid import plan, watch
from sidecar.lab.skill.training import collect
from sidecar.settings import AnalysisSettings
from tests.support.skilled import deathmatch, solo_run, write_log

RUNNERS = {f"Runner{n}": 0.02 + n * 0.045 for n in range(12)}
"""At most about half of the time strafing: beyond that their input grows simpler again."""


def run(*args):
    return CliRunner().invoke(evaluate, ["skill", *map(str, args), "--trees", "8"])


def row(output, name):
    """The numbers in the first row of that name, which is in the table of Spearman correlations."""
    line = next(line for line in output.splitlines() if line.strip().startswith(name))
    return [None if cell == "-" else float(cell) for cell in line.strip().removeprefix(name).split()]


def solo_log(folder):
    runs = [solo_run(name, strafing, seed) for seed in range(3) for name, strafing in RUNNERS.items()]
    return write_log(folder / "solo.jsonl", runs)


def labels(folder, skills):
    path = folder / "labels.csv"
    path.write_text("name,skill\n" + "".join(f"{name},{skill}\n" for name, skill in skills.items()))
    return path


def test_input_is_scored_by_time_and_by_group(tmp_path):
    done = run(solo_log(tmp_path), "--labels", labels(tmp_path, RUNNERS | {"Absent": 1}), "--out", tmp_path)
    assert done.exit_code == 0, done.output
    assert row(done.output, "Samples") == [36, 36, 36]
    for method in ("Ours, fitted here", "Paper's forest", "keyboard only", "context-free only"):
        assert row(done.output, method)[-1] > 0.8
    assert row(done.output, "mouse only")[-1] < 0.5
    assert "no score baseline" in done.output
    assert "name nobody in this game: 1" in done.output
    assert len(list(tmp_path.glob("*.png"))) == 3


def test_nobody_is_rated_by_a_model_that_saw_their_label(tmp_path):
    logs, settings = [solo_log(tmp_path)], AnalysisSettings()
    (game,) = collect(logs, settings)
    honest = plan(game, RUNNERS)
    fold = honest.fold_of["Runner0"]
    without = {name: skill for name, skill in RUNNERS.items() if honest.fold_of[name] != fold}
    hidden = [each for each in game.examples if honest.person_of[each.player] in without]
    blind = plan(replace(game, examples=hidden), RUNNERS)
    assert blind.models[fold] == honest.models[fold]
    assert blind.models[fold + 1] != honest.models[fold + 1]
    for sample in watch(logs, settings, [honest])[game.name]:
        assert list(sample.fitted) == [honest.fold_of[honest.person_of[sample.player]]]


def test_a_log_without_input_compares_ours_with_the_score(tmp_path):
    skills, dice = {f"Fighter{n}": n / 3 for n in range(10)}, random.Random(0)
    lobbies = [{name: skills[name] for name in dice.sample(list(skills), 8)} for _ in range(10)]
    matches = [deathmatch(lobby, seed, seconds=120) for seed, lobby in enumerate(lobbies)]
    done = run(write_log(tmp_path / "ffa.jsonl", matches))
    assert done.exit_code == 0, done.output
    for method in ("Ours, as shipped", "Score so far"):
        first, *_, last = row(done.output, method)
        assert last > max(first, 0.6)
    assert "needs `input` events" in done.output
    later = re.search(r"Our rating, by kills .* ([\d.]+)% of \d+\s*$", done.output, re.MULTILINE)
    assert float(later[1]) > 65
    assert re.search(r"Real newcomers +0% \(0/2\)", done.output)


def test_small_logs_say_so(tmp_path):
    log = write_log(tmp_path / "small.jsonl", [deathmatch({"Ada": 0, "Bob": 1}, seconds=60)])
    done = run(log, "--out", tmp_path)
    assert "too few regulars with 5 matches (0; it takes 8)" in done.output
    assert "too small for any plot" in done.output
    same = run(solo_log(tmp_path), "--labels", labels(tmp_path, dict.fromkeys(RUNNERS, 1)))
    assert "everyone has the same skill" in same.output


def test_tiers_are_quarters_of_the_people():
    people = np.arange(8.0)
    assert skill_paper.tiers(people, people).tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert skill_paper.tiers(np.array([-5.0, 50.0]), people).tolist() == [0, 3]


def test_a_forest_never_sees_the_fold_that_it_predicts():
    folds = np.repeat([0, 1], 10)
    features = folds[:, None].astype(float)
    assert skill_paper.left_out(features, folds * 2.5, folds, 3).tolist() == [2.5] * 10 + [0] * 10
    assert skill_paper.left_out(features, folds == 0, folds, 3).tolist() == (folds == 1).tolist()


def test_labels_that_name_nobody_are_pointed_out(tmp_path):
    log = write_log(tmp_path / "small.jsonl", [deathmatch({"Ada": 0, "Bob": 1}, seconds=60)])
    done = run(log, "--labels", labels(tmp_path, {"Eve": 1, "Kim": 2}))
    assert "name nobody in this game: 2" in done.output
    assert "too few labelled people (0; it takes 8)" in done.output
