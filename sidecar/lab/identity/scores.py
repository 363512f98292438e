"""Scores guesses at who someone is."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from statistics import fmean
from typing import NamedTuple

from sklearn.metrics import roc_auc_score

from sidecar.lab.report import Share

MIN_TRIALS = 20
MIN_TO_CALIBRATE = 50
_BINS = 5


class Method(IntEnum):
    OURS = 0
    PAPER = 1

    @property
    def title(self) -> str:
        return ("Ours", "Paper, pooled")[self]


@dataclass(frozen=True, slots=True)
class Trial:
    """One player in disguise. `truth` is None for a stranger, and `known` counts those they could be."""

    truth: str | None
    known: int
    observed_s: float
    chances: tuple[Mapping[str, float], Mapping[str, float]]
    """By method, each candidate's chance, best first. Empty if it said nothing."""

    def first(self, method: Method) -> str | None:
        return next(iter(self.chances[method]), None)


class Bin(NamedTuple):
    mean_p: float
    right: Share


def top(trials: Sequence[Trial], method: Method, guesses: int) -> Share:
    """Silence is a miss."""
    return Share.of(trial.truth in [*trial.chances[method]][:guesses] for trial in trials)


def verification_auc(trials: Sequence[Trial], method: Method) -> float:
    """How often a true pair of account and known player outscores a false one. Unlisted pairs score 0."""
    pairs: Counter[tuple[bool, float]] = Counter()
    for trial in trials:
        chances = trial.chances[method]
        pairs.update((player == trial.truth, p) for player, p in chances.items())
        missed = trial.truth is not None and trial.truth not in chances
        pairs[True, 0.0] += missed
        pairs[False, 0.0] += max(0, trial.known - len(chances) - missed)
    same, scores = zip(*pairs, strict=True)
    return float(roc_auc_score(same, scores, sample_weight=list(pairs.values())))


def reliability(trials: Sequence[Trial], method: Method) -> list[Bin]:
    """First guesses, in bins of equal width by their stated chance."""
    bins: list[list[tuple[float, bool]]] = [[] for _ in range(_BINS)]
    for trial in trials:
        if (guess := trial.first(method)) is not None:
            p = trial.chances[method][guess]
            bins[min(int(p * _BINS), _BINS - 1)].append((p, guess == trial.truth))
    return [Bin(fmean(p for p, _ in each), Share.of(right for _, right in each)) for each in bins if each]


def calibration_error(bins: Sequence[Bin]) -> float:
    """The gap between what was stated and what was right, averaged over the guesses."""
    gaps = [abs(each.mean_p - each.right.percent / 100) for each in bins]
    return fmean(gaps, [each.right.trials for each in bins])


def can_calibrate(bins: Sequence[Bin]) -> bool:
    return sum(each.right.trials for each in bins) >= MIN_TO_CALIBRATE


def confusion(trials: Sequence[Trial], method: Method) -> Counter[tuple[str, str | None]]:
    """How often each known player was first taken for each."""
    return Counter((trial.truth, trial.first(method)) for trial in trials if trial.truth)
