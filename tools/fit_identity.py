"""Rebuilds sidecar/models/identity.json, whose card gives the command.

It replays each server's history with everyone in disguise, and fits first each view's scale and then the
fusion weights, both by conditional logistic regression.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click
import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from sidecar.analysis.identity.gallery import Gallery
from sidecar.analysis.identity.metric import MetricView, Similarity
from sidecar.analysis.identity.params import IdentityModel, ViewCalibration, default_params
from sidecar.analysis.identity.profiles import PROFILES, Floats, Profile, Sample, extended, map_key
from sidecar.analysis.identity.scoring import fuse, score
from sidecar.analysis.identity.views import Probe
from sidecar.errors import SidecarError
from sidecar.messages import Identity
from sidecar.pipeline import Pipeline
from sidecar.records import MatchRecord
from sidecar.replay import drive
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache

STRANGER = -1
_CUTS = (0.4, 0.55, 0.7, 0.85)
_FUTURE_SHARE = 0.3
_FOLDS = 4
_REGULAR_MATCHES = 3
_MATCHES_IN_DISGUISE = (3, 3, 9)
"""How long each disguise lasts, in turn, so that both little and much evidence are tried."""
_BINS = 10


@dataclass(frozen=True, slots=True)
class Guesses:
    """Regulars in disguise, in rows, against the players known earlier. `truth` is a column or STRANGER."""

    similarities: dict[str, Similarity]
    ratios: dict[str, Floats]
    log_prior: Floats
    truth: NDArray[np.intp]

    @classmethod
    def stacked(cls, parts: Sequence["Guesses"]) -> "Guesses":
        """The columns that a part lacks get no prior, and the views that it lacks no evidence."""
        width = max(part.log_prior.shape[1] for part in parts)

        def stack(tables: Sequence[Floats | None], fill: float = 0.0) -> Floats:
            filled = (
                np.zeros(p.log_prior.shape) if t is None else t for p, t in zip(parts, tables, strict=True)
            )
            return np.vstack(
                [np.pad(t, ((0, 0), (0, width - t.shape[1])), constant_values=fill) for t in filled]
            )

        similarities = {}
        for view in {view for part in parts for view in part.similarities}:
            terms = zip(*(part.similarities.get(view, (None, None, None)) for part in parts), strict=True)
            similarities[view] = Similarity(*map(stack, terms))
        views = {view for part in parts for view in part.ratios}
        ratios = {view: stack([part.ratios.get(view) for part in parts]) for view in views}
        truth = np.concatenate([part.truth for part in parts])
        # The trials' own share of strangers goes into the prior, so that the model holds evidence alone.
        odds = np.log(((truth != STRANGER).sum() + 1) / ((truth == STRANGER).sum() + 1))
        return cls(similarities, ratios, stack([part.log_prior + odds for part in parts], -np.inf), truth)

    def log_chances(self, model: IdentityModel) -> Floats:
        """The last column, which STRANGER indexes, is for being nobody known."""
        ratios = self.ratios | {v: each.log_ratio(model.views[v]) for v, each in self.similarities.items()}
        log_odds = self.log_prior + fuse(ratios, model.fusion, self.log_prior.shape)
        return np.asarray(log_softmax(np.pad(log_odds, ((0, 0), (0, 1))), axis=1))

    def loss(self, model: IdentityModel) -> float:
        return -float(self.log_chances(model)[np.arange(len(self.truth)), self.truth].mean())


def guesses_in(log: Path) -> Guesses | None:
    """Splits by time at several points. At each, every quarter of the regulars in turn is left unknown."""
    settings = AnalysisSettings(enabled=("identity",))
    pipeline = Pipeline(settings, StateCache(), periodic=False, unread=[Identity])
    records = [step.record for step in drive([log], pipeline) if step.record and _samples(step.record)]
    parts: list[Guesses] = []
    for game in sorted({record.header.game for record in records}):
        matches = [record for record in records if record.header.game == game]
        for cut in (int(len(matches) * share) for share in _CUTS):
            past, future = matches[:cut], matches[cut:][: int(len(matches) * _FUTURE_SHARE) + 1]
            played = Counter(player for record in past for player in _samples(record))
            regulars = [player for player, count in played.most_common() if count >= _REGULAR_MATCHES]
            for fold in range(_FOLDS):
                gallery = Gallery.of(_knowing(past, set(regulars[fold::_FOLDS])), game, default_params())
                parts += _return_in_disguise(gallery, future, set(regulars))
    return Guesses.stacked(parts) if parts else None


def _samples(record: MatchRecord) -> dict[str, Sample]:
    return {r.key[0]: r.data for r in record.rows if r.aggregate is PROFILES and isinstance(r.data, Sample)}


def _knowing(records: Sequence[MatchRecord], without: set[str]) -> StateCache:
    state_cache = StateCache()
    for record in records:
        rows = tuple(row for row in record.rows if not row.key[1] and row.key[0] not in without)
        state_cache.learn(MatchRecord(record.header, rows))
    return state_cache


def _return_in_disguise(
    gallery: Gallery, future: Sequence[MatchRecord], regulars: set[str]
) -> Iterator[Guesses]:
    disguises: dict[str, Profile] = {}
    worn: Counter[str] = Counter()
    for record in future:
        samples = {player: sample for player, sample in _samples(record).items() if player in regulars}
        probes = [Probe(disguises.get(p), each.views, map_key(record.header)) for p, each in samples.items()]
        if ratios := score(probes, gallery):
            metrics = {name: view for name, view in gallery.views.items() if isinstance(view, MetricView)}
            similarities = {name: found for name, view in metrics.items() if (found := view.compare(probes))}
            truth = np.array([gallery.column.get(player, STRANGER) for player in samples])
            yield Guesses(similarities, ratios, np.tile(gallery.log_prior, (len(probes), 1)), truth)
        for player, sample in samples.items():
            disguises[player] = extended(disguises.get(player), sample)
            if disguises[player].matches == _MATCHES_IN_DISGUISE[worn[player] % len(_MATCHES_IN_DISGUISE)]:
                del disguises[player]
                worn[player] += 1


def fit(logs: Sequence[Guesses], start: IdentityModel) -> IdentityModel:
    """Each log counts the same, however long it is. What no log can fit stays as it is in `start`.

    A scale is fitted on the logs that have its view alone, and a fusion entry on those with all its views.
    """

    def best(
        some: Sequence[Guesses],
        make: Callable[[list[float]], IdentityModel],
        first: Sequence[float],
        digits: int,
    ) -> IdentityModel:
        found = minimize(lambda x: sum(each.loss(make(x)) for each in some), first, method="L-BFGS-B")
        return make(found.x.round(digits).tolist())

    def with_scale(model: IdentityModel, view: str, numbers: list[float]) -> IdentityModel:
        return replace(model, views=model.views | {view: ViewCalibration(*numbers)})

    def with_weights(model: IdentityModel, at: int, numbers: list[float]) -> IdentityModel:
        fusion = list(model.fusion)
        fusion[at] = dict(zip(fusion[at], numbers, strict=True))
        return replace(model, fusion=fusion)

    model = start
    for view in start.views:
        if alone := [log for log in logs if log.ratios.keys() == {view}]:
            model = best(alone, partial(with_scale, model, view), [20.0, 2.0, 0.0], 1)
    for at, entry in enumerate(start.fusion):
        if together := [log for log in logs if log.ratios.keys() >= entry.keys()]:
            model = best(together, partial(with_weights, model, at), [1.0] * len(entry), 2)
    return model


def describe(guesses: Guesses, model: IdentityModel) -> str:
    chances = np.exp(guesses.log_chances(model)[:, :-1])
    p, right = chances.max(axis=1), chances.argmax(axis=1) == guesses.truth
    error = np.abs(np.bincount((p * _BINS).astype(int), p - right)).sum() / len(p)
    top = right[guesses.truth != STRANGER].mean()
    return f"{len(p)} guesses, top-1 {top:.3f}, log loss {guesses.loss(model):.3f}, calibration {error:.3f}"


@click.command()
@click.argument("logs", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
def main(logs: Sequence[Path], out: Path) -> None:
    """Fit the identity model on LOGS, one for each community, and print how it does on each."""
    found, shipped = {}, default_params().model
    for path in logs:
        try:
            guesses = guesses_in(path)
        except SidecarError as error:
            raise click.UsageError(str(error)) from error
        if guesses is None:
            raise click.UsageError(f"{path} has no players who come back often enough")
        found[path] = guesses
    model = fit(list(found.values()), shipped)
    for path, own in found.items():
        alike = [
            each for each in found.values() if each is not own and each.ratios.keys() == own.ratios.keys()
        ]
        tried, source = (fit(alike, model), "the other logs") if alike else (model, "this log")
        click.echo(
            f"{path}\n  shipped: {describe(own, shipped)}\n  fitted on {source}: {describe(own, tried)}"
        )
    out.write_bytes(msgspec.json.format(msgspec.json.encode(model)) + b"\n")


if __name__ == "__main__":
    main()
