"""Draws an identity evaluation."""

import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
from matplotlib.ticker import PercentFormatter

from sidecar.lab.baselines.identity import BOTS
from sidecar.lab.identity import scores
from sidecar.lab.identity.evaluation import IdentityEvaluation
from sidecar.lab.identity.scores import Method, Trial
from sidecar.lab.plots import COLOURS, GREY, MARKERS, plot
from sidecar.lab.report import Share

_PLAYERS_DRAWN = 16


def draw(evaluation: IdentityEvaluation, folder: Path, prefix: str = "") -> Iterator[Path]:
    """Each plot that there are figures for."""
    rows = {name: each for name, each in evaluation.by_evidence().items() if len(each) >= scores.MIN_TRIALS}
    if len(rows) > 1:
        yield _over_time(evaluation, rows, folder / f"{prefix}recognised-over-time.png")
    bins = {method: scores.reliability(evaluation.among_strangers, method) for method in Method}
    if enough := {method: each for method, each in bins.items() if scores.can_calibrate(each)}:
        yield _calibration(enough, folder / f"{prefix}calibration.png")
    if len(evaluation.one_match) >= scores.MIN_TRIALS:
        for method in Method:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
                path = _confusion(evaluation, method, folder / f"{prefix}confusion-{method.name.lower()}.png")
            yield path


def _over_time(evaluation: IdentityEvaluation, rows: dict[str, list[Trial]], path: Path) -> Path:
    medians = [median(trial.observed_s for trial in trials) for trials in rows.values()]
    ticks = [
        name if name.endswith(" s") else f"{name}\n(~{observed_s:.0f} s)"
        for name, observed_s in zip(rows, medians, strict=True)
    ]
    title = f"Recognising a regular among {evaluation.known} known players"
    with plot(path, title, "Play observed under the new name", "Named rightly") as axes:
        for method in Method:
            for guesses, line in ((1, "-"), (3, ":")):
                right = [scores.top(trials, method, guesses).percent for trials in rows.values()]
                label = f"{method.title}, top-{guesses}"
                axes.plot(ticks, right, ls=line, color=COLOURS[method], marker=MARKERS[method], label=label)
        lives = Share.of(truth == guess for truth, guess in evaluation.lives if truth != BOTS)
        if lives.trials >= scores.MIN_TRIALS:
            axes.axhline(lives.percent, color=GREY, ls="--", lw=1, label="Paper as published, from one life")
    return path


def _calibration(bins: dict[Method, list[scores.Bin]], path: Path) -> Path:
    title, x_label = "Can the first guess's chance be trusted?", "Chance stated (numbers count the guesses)"
    with plot(path, title, x_label, "Guesses that were right") as axes:
        for method, each in bins.items():
            stated, right = [100 * b.mean_p for b in each], [b.right.percent for b in each]
            axes.plot(stated, right, label=f"{method.title}: error {scores.calibration_error(each):.3f}")
            for x, y, b in zip(stated, right, each, strict=True):
                offset = (-12, 6) if method is Method.OURS else (6, -11)
                text, colour = str(b.right.trials), COLOURS[method]
                axes.annotate(text, (x, y), offset, textcoords="offset points", color=colour, fontsize=8)
        axes.plot([0, 100], [0, 100], color=GREY, ls="--", lw=1, marker="", label="Perfect", zorder=1)
        axes.xaxis.set_major_formatter(PercentFormatter())
    return path


def _confusion(evaluation: IdentityEvaluation, method: Method, path: Path) -> Path:
    played = Counter(trial.truth for trial in evaluation.one_match if trial.truth)
    players = [player for player, _ in played.most_common(_PLAYERS_DRAWN)]
    column: dict[str | None, int] = {None: len(players) + 1, **{p: at for at, p in enumerate(players)}}
    counts = np.zeros((len(players), len(players) + 2), dtype=int)
    for (player, guess), count in scores.confusion(evaluation.one_match, method).items():
        if player in column:
            counts[column[player], column.get(guess, len(players))] += count
    shares, names = counts / counts.sum(axis=1, keepdims=True), [evaluation.name(p) for p in players]
    title = f"{method.title}: first guesses after one match"
    with plot(path, title, "Taken for", "Really", percent=False, height=6.5) as axes:
        image = axes.imshow(100 * shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
        axes.figure.colorbar(image, format=PercentFormatter(), label="Share of that player's matches")
        axes.grid(visible=False)
        axes.set_yticks(range(len(names)), names)
        guesses = [*names, "(someone else)", "(no guess)"]
        axes.set_xticks(range(len(guesses)), guesses, rotation=45, ha="right", rotation_mode="anchor")
        for row, at in np.argwhere(counts):
            colour = "white" if shares[row, at] > 0.55 else "black"
            axes.text(at, row, str(counts[row, at]), ha="center", va="center", color=colour, fontsize=8)
    return path
