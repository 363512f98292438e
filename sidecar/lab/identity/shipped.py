"""Rebuilds models/identity.json. Its card gives the command."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log
from pathlib import Path

import click
import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from sidecar.analysis.identity.calibration import IdentityCalibration, Scale
from sidecar.analysis.identity.gallery import Similarity
from sidecar.analysis.identity.profiles import Floats
from sidecar.analysis.identity.vectorize import VIEWS
from sidecar.errors import SidecarError
from sidecar.lab.identity.trials import STRANGER, DisguiseTrial, learn, trials

_BINS = 10


@dataclass(frozen=True, slots=True)
class Guesses:
    """One log's trials in one view, with a row for each guess. Columns that a gallery lacks have no prior."""

    likeness: Similarity
    log_prior: Floats
    truth: NDArray[np.intp]

    @classmethod
    def of(cls, found: Sequence[DisguiseTrial]) -> "Guesses":
        width = max(len(trial.log_prior) for trial in found)

        def stacked(tables: list[Floats], fill: float) -> Floats:
            return np.vstack([np.hstack([t, np.full((len(t), width - t.shape[1]), fill)]) for t in tables])

        truth = np.concatenate([trial.truth for trial in found])
        # The trials' own share of strangers goes into the prior, so that the scale holds evidence alone.
        strangers = int((truth == STRANGER).sum())
        odds = log((len(truth) - strangers + 1) / (strangers + 1))
        priors = [np.tile(trial.log_prior + odds, (len(trial.truth), 1)) for trial in found]
        cosine, trust = [t.likeness.cosine for t in found], [t.likeness.trust for t in found]
        on_ground = stacked([trial.likeness.on_ground for trial in found], 0)
        return cls(
            Similarity(stacked(cosine, 0), stacked(trust, 0), on_ground), stacked(priors, -np.inf), truth
        )

    def log_chances(self, scale: Scale) -> Floats:
        """The last column, which STRANGER indexes, is for being nobody known."""
        log_odds = np.pad(self.log_prior + scale.log_ratio(self.likeness), ((0, 0), (0, 1)))
        chances: Floats = log_odds - np.logaddexp.reduce(log_odds, axis=1, keepdims=True)
        return chances

    def loss(self, scale: Scale) -> float:
        return -float(self.log_chances(scale)[np.arange(len(self.truth)), self.truth].mean())


def describe(scored: Sequence[tuple[Guesses, Scale]]) -> str:
    chances = [np.exp(guesses.log_chances(scale)[:, :-1]) for guesses, scale in scored]
    truth = np.concatenate([guesses.truth for guesses, _ in scored])
    p = np.concatenate([each.max(axis=1) for each in chances])
    right = np.concatenate([each.argmax(axis=1) for each in chances]) == truth
    error = np.abs(np.bincount((p * _BINS).astype(int), p - right)).sum() / len(p)
    return f"{len(p)} guesses, top-1 {right[truth != STRANGER].mean():.3f}, calibration error {error:.3f}"


def fit(logs: Sequence[Guesses]) -> Scale:
    """Each log counts the same, however long it is."""

    def loss(numbers: Floats) -> float:
        return sum(guesses.loss(Scale(*numbers)) for guesses in logs)

    fitted = minimize(loss, np.array([20.0, 2.0, 0.0]), method="L-BFGS-B").x
    return Scale(*fitted.round(1).tolist())


@click.command()
@click.argument("logs", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
def main(logs: Sequence[Path], out: Path) -> None:
    """Fit the identity model on LOGS, one for each community, and print how it does on each."""
    try:
        found = {path: list(trials(learn(path))) for path in logs}
    except SidecarError as error:
        raise click.UsageError(str(error)) from error
    scales = {}
    for view in VIEWS:
        in_view = {path: [trial for trial in each if trial.view == view] for path, each in found.items()}
        guesses = {path: Guesses.of(each) for path, each in in_view.items() if each}
        if not guesses:
            raise click.UsageError(f"no log has players who come back often enough to fit the {view} view")
        scales[view] = fit(list(guesses.values()))
        scored = []
        for path, own in guesses.items():
            others = [each for other, each in guesses.items() if other != path]
            scale, source = (fit(others), "the other logs") if others else (scales[view], "this log")
            click.echo(f"{view}, {path}, fitted on {source}: {describe([(own, scale)])}")
            scored.append((own, scale))
        click.echo(f"{view}, all of these together: {describe(scored)}")
    out.write_bytes(msgspec.json.format(msgspec.json.encode(IdentityCalibration(1, scales))) + b"\n")


if __name__ == "__main__":
    main()
