"""The look that all plots share. Importing it needs matplotlib, from the `plots` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sidecar.errors import SidecarError

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")
"""Okabe and Ito's, which colour-blind readers can tell apart. Our method takes the first."""
MARKERS = ("o", "s", "^", "D")
GREY = "#666666"

_STYLE = {
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.linewidth": 2,
    "text.parse_math": False,  # a dollar sign in a name is text
}


@contextmanager
def plot(
    path: Path, title: str, x_label: str, y_label: str, *, percent: bool = True, height: float = 4.6
) -> Iterator[Axes]:
    """Axes to draw on. They are saved at `path`, with a legend of all that has a label."""
    with style.context(["default", _STYLE]):
        figure = Figure(figsize=(7.5, height), dpi=130, layout="constrained")
        axes = figure.add_subplot(title=title, xlabel=x_label, ylabel=y_label)
        axes.set_prop_cycle(color=COLOURS, marker=MARKERS)
        yield axes
        if percent:
            axes.set_ylim(-3, 103)
            axes.yaxis.set_major_formatter(PercentFormatter())
        if axes.get_legend_handles_labels()[0]:
            figure.legend(loc="outside lower center", ncols=2)
        try:
            figure.savefig(path)
        except OSError as error:
            raise SidecarError(f"cannot write {path}: {error.strerror}") from error
