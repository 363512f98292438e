"""Draws a collusion evaluation."""

from collections.abc import Iterator, Sequence
from math import isinf
from pathlib import Path

from sidecar.lab.baselines.teams import VARIANTS, Variant
from sidecar.lab.collusion.evaluation import CollusionEvaluation, OperatingPoint
from sidecar.lab.plots import GREY, plot
from sidecar.lab.report import Share


def draw(evaluation: CollusionEvaluation, points: Sequence[OperatingPoint], folder: Path) -> Iterator[Path]:
    """Each plot that there are figures for."""
    if len(evaluation.sides) > 1:
        yield _sides(evaluation, folder / "sides-over-time.png")
    if evaluation.staged:
        yield _caught(evaluation, folder / "caught-over-matches.png")
    if points:
        yield _trade_off(evaluation, points, folder / "caught-against-false-alerts.png")


def _sides(evaluation: CollusionEvaluation, path: Path) -> Path:
    moments = ["end" if isinf(after_s) else f"{after_s:.0f} s" for after_s in evaluation.sides]
    columns = evaluation.sides.values()
    paper = {v: [Share.pooled(p.paper[v] for p in each).percent for each in columns] for v in VARIANTS}
    best = max(VARIANTS, key=lambda variant: sum(paper[variant]))
    title = f"Finding hidden teams in {evaluation.team_matches} matches"
    with plot(path, title, "Time after the first fight", "Players placed rightly") as axes:
        axes.plot(moments, [Share.pooled(p.ours for p in each).percent for each in columns], label="Ours")
        axes.plot(moments, paper[Variant()], label="The paper, as published")
        axes.plot(moments, paper[best], label=f"The paper at its best: {best}")
    return path


def _caught(evaluation: CollusionEvaluation, path: Path) -> Path:
    with plot(path, "Catching staged cheating", "Matches played", "Cases with an alert") as axes:
        for scenario, staged in evaluation.staged.items():
            caught = [share.percent for share in staged.caught.after]
            axes.plot(
                range(1, len(caught) + 1), caught, label=f"{scenario.title}, {len(staged.trials)} cases"
            )
        axes.set_xticks(range(1, max(scenario.matches for scenario in evaluation.staged) + 1))
    return path


def _trade_off(evaluation: CollusionEvaluation, points: Sequence[OperatingPoint], path: Path) -> Path:
    rates = [point.alerts_per_100 for point in points]
    x_label = f"Alerts of all kinds per 100 untouched matches ({evaluation.untouched.matches} played)"
    with plot(path, "What more sensitivity buys", x_label, "Staged cases with an alert") as axes:
        for scenario in evaluation.staged:
            caught = [point.caught[scenario].percent for point in points]
            axes.plot(rates, caught, label=f"{scenario.title}, after {scenario.matches} matches")
        settings = {
            rate: ", ".join(f"{p.sensitivity:g}" for p in points if p.alerts_per_100 == rate)
            for rate in rates
        }
        top = axes.secondary_xaxis("top")
        top.set_xticks(list(settings), list(settings.values()), color=GREY, fontsize=8, rotation=90)
        top.set_xlabel("analysis.false_alerts_per_100_matches", color=GREY)
        axes.set_xlim(-0.03 * max(*rates, 1), 1.03 * max(*rates, 1))
    return path
