"""Draws a skill evaluation."""

from collections.abc import Callable, Iterator, Sequence
from math import nan
from pathlib import Path

from matplotlib.axes import Axes

from sidecar.lab.baselines.input_features import GROUPS
from sidecar.lab.plots import COLOURS, GREY, plot
from sidecar.lab.skill.rapid import METHODS, PAPER, Figures, Moment, SkillEvaluation

_OBSERVED = "Play observed"
_SPEARMAN = "Spearman with long-run skill"


def draw(evaluation: SkillEvaluation, folder: Path, prefix: str = "") -> Iterator[Path]:
    """Each plot that there are figures for."""
    moments, among = evaluation.moments, f"among {evaluation.people} people"
    if len(moments) > 1:
        path = folder / f"{prefix}spearman-over-time.png"
        with plot(path, f"Ranking a newcomer {among}", _OBSERVED, _SPEARMAN, percent=False) as axes:
            _lines(axes, moments, lambda figures: figures.spearman)
            axes.set_ylim(min(0.0, axes.get_ylim()[0]), 1)
        yield path
        path = folder / f"{prefix}tiers-over-time.png"
        with plot(path, f"Placing a newcomer in one of four tiers {among}", _OBSERVED, "Right tier") as axes:
            _lines(axes, moments, lambda figures: 100 * figures.tier)
            chance = [100 * moment.commonest_tier for moment in moments]
            axes.plot(chance, color=GREY, ls=":", marker="", label="Always the commonest tier")
        yield path
    if moments and PAPER in moments[-1].methods:
        yield _by_group(moments[-1], folder / f"{prefix}feature-groups.png")


def _lines(axes: Axes, moments: Sequence[Moment], value: Callable[[Figures], float]) -> None:
    for name in METHODS:
        values = [value(moment.methods[name]) if name in moment.methods else nan for moment in moments]
        label = name if any(name in moment.methods for moment in moments) else None
        axes.plot([moment.name for moment in moments], values, label=label)


def _by_group(moment: Moment, path: Path) -> Path:
    rows = [name for name in (*METHODS[:-1], *GROUPS, METHODS[-1]) if name in moment.methods]
    title, x_label = f"Feature groups after {moment.span}", f"{_SPEARMAN}, and its 95% interval"
    with plot(path, title, x_label, "", percent=False) as axes:
        for row, name in enumerate(rows):
            figures, colour = moment.methods[name], COLOURS[METHODS.index(PAPER if name in GROUPS else name)]
            axes.hlines(row, *figures.interval, color=colour, alpha=0.5)
            axes.plot(figures.spearman, row, color=colour, marker="o")
        axes.set_yticks(
            range(len(rows)), [f"Forest, {name} only" if name in GROUPS else name for name in rows]
        )
        axes.axvline(0, color=GREY, lw=1)
        axes.set_xlim(right=1)
        axes.invert_yaxis()
    return path
