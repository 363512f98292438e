"""Rebuilds sidecar/models/identity.json, whose card gives the command.

It fits first the scale of each behaviour view, with everyone in disguise, and then the weights of settings
and addresses, on staged ban evaders. Both are conditional logistic regressions. Each log counts the same.
It then prints the thresholds that the communities choose, which go into `IdentityParams` by hand.
"""

import csv
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from statistics import fmean
from typing import Self

import click
import msgspec
import numpy as np
from msgspec.structs import replace as amended
from scipy.optimize import minimize

from sidecar.analysis.identity.address import AddressView
from sidecar.analysis.identity.gallery import Gallery
from sidecar.analysis.identity.metric import MetricView, Similarity
from sidecar.analysis.identity.params import IdentityParams, ViewCalibration, default_params
from sidecar.analysis.identity.profiles import PROFILES, Floats, Profile, Sample, extended, map_key
from sidecar.analysis.identity.scoring import Scores
from sidecar.analysis.identity.settings import SettingsView
from sidecar.analysis.identity.views import Probe
from sidecar.errors import SidecarError
from sidecar.lab.identity.evaders import Newcomer, guesses_on, stage_evaders
from sidecar.lab.identity.guesses import Guesses, stacked
from sidecar.lab.recorded import read_matches
from sidecar.match.aggregates import Appearance
from sidecar.messages import Identity
from sidecar.pipeline import Pipeline
from sidecar.records import MatchRecord
from sidecar.replay import drive
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache
from tools.identity_thresholds import alias_trials, left_out, watchlist_trials

_CUTS = (0.4, 0.55, 0.7, 0.85)
_FUTURE_SHARE = 0.3
_FOLDS = 4
_REGULAR_MATCHES = 3
_MATCHES_IN_DISGUISE = (3, 3, 9)
"""How long each disguise lasts, in turn, so that both little and much evidence are tried."""
_WEIGHT_RIDGE = 0.05
"""Draws each weight to 1, since every view is meant to be calibrated by itself."""


@dataclass(frozen=True, slots=True)
class ScaleTrials:
    """Regulars in disguise, in rows, against the players known earlier, in one view."""

    view: str
    similarity: Similarity
    log_prior: Floats
    own: Floats

    @classmethod
    def of(cls, parts: Sequence[Self]) -> Self:
        own = stacked([part.own for part in parts])
        # The trials' own share of strangers goes into the prior, so that the model holds evidence alone.
        known = own.any(axis=1).sum()
        odds = np.log((known + 1) / (len(own) - known + 1))
        similarity = Similarity(*map(stacked, zip(*(part.similarity for part in parts), strict=True)))
        return cls(
            parts[0].view, similarity, stacked([part.log_prior + odds for part in parts], -np.inf), own
        )

    def guesses(self, params: IdentityParams) -> Guesses:
        ratios = self.similarity.log_ratio(params.model.views[self.view])
        return Guesses(Scores({self.view: ratios}, self.log_prior), self.own > 0)


def people_of(log: Path) -> dict[str, str]:
    """Whose each name is, if a `people.csv` beside the log says so in its columns `name` and `person`."""
    labels = log.with_name("people.csv")
    lines = labels.read_text("utf-8").splitlines() if labels.exists() else []
    return {row["name"]: row["person"] for row in csv.DictReader(lines)}


def scale_trials(log: Path) -> list[ScaleTrials]:
    """Splits by time at several points. At each, every quarter of the regulars in turn is left unknown."""
    settings = AnalysisSettings(enabled=("identity",), behaviour_only=True)
    pipeline = Pipeline(settings, StateCache(), periodic=False, unread=[Identity])
    records = [step.record for step in drive([log], pipeline) if step.record and _samples(step.record)]
    params, parts = default_params(behaviour_only=True), defaultdict[str, list[ScaleTrials]](list)
    people, rows = people_of(log), (row for record in records for row in record.rows)
    names = {row.key[0]: row.data.name for row in rows if isinstance(row.data, Appearance)}
    person_of = {account: people.get(name, account) for account, name in names.items()}
    for game in sorted({record.header.game for record in records}):
        matches = [record for record in records if record.header.game == game]
        for cut in (int(len(matches) * share) for share in _CUTS):
            past, future = matches[:cut], matches[cut:][: int(len(matches) * _FUTURE_SHARE) + 1]
            played = Counter(player for record in past for player in _samples(record))
            regulars = [player for player, count in played.most_common() if count >= _REGULAR_MATCHES]
            for fold in range(_FOLDS):
                strangers = {person_of[player] for player in regulars[fold::_FOLDS]}
                forgotten = {account for account, person in person_of.items() if person in strangers}
                gallery = Gallery.of(_knowing(past, forgotten), game, params)
                for part in _return_in_disguise(gallery, future, set(regulars), person_of):
                    parts[part.view].append(part)
    return [ScaleTrials.of(each) for each in parts.values()]


def _samples(record: MatchRecord) -> dict[str, Sample]:
    return {r.key[0]: r.data for r in record.rows if r.aggregate is PROFILES and isinstance(r.data, Sample)}


def _knowing(records: Sequence[MatchRecord], without: set[str]) -> StateCache:
    state_cache = StateCache()
    for record in records:
        rows = tuple(row for row in record.rows if not row.key[1] and row.key[0] not in without)
        state_cache.learn(MatchRecord(record.header, rows))
    return state_cache


def _return_in_disguise(
    gallery: Gallery, future: Sequence[MatchRecord], regulars: set[str], person_of: Mapping[str, str]
) -> Iterator[ScaleTrials]:
    disguises: dict[str, Profile] = {}
    worn: Counter[str] = Counter()
    for record in future:
        samples = {player: sample for player, sample in _samples(record).items() if player in regulars}
        probes = [Probe(disguises.get(p), each.views, map_key(record.header)) for p, each in samples.items()]
        own = np.array(
            [[float(person_of[k] == person_of[player]) for k in gallery.ids] for player in samples]
        )
        for name, view in gallery.views.items():
            if probes and isinstance(view, MetricView) and (similarity := view.compare(probes)):
                yield ScaleTrials(name, similarity, np.tile(gallery.log_prior, (len(probes), 1)), own)
        for player, sample in samples.items():
            disguises[player] = extended(disguises.get(player), sample)
            if disguises[player].matches == _MATCHES_IN_DISGUISE[worn[player] % len(_MATCHES_IN_DISGUISE)]:
                del disguises[player]
                worn[player] += 1


def staged_evaders(log: Path, params: IdentityParams) -> list[Newcomer]:
    """Only for a log whose people are labelled."""
    if not (people := people_of(log)):
        return []
    settings = AnalysisSettings(enabled=("identity",), addresses=True)
    return stage_evaders(list(read_matches([log], settings)), settings, people, params)


def _least(
    loss: Callable[[list[float]], float], start: Sequence[float], digits: int, most: float | None = None
) -> list[float]:
    found = minimize(loss, start, method="L-BFGS-B", bounds=[(None, most)] * len(start))
    return list(found.x.round(digits).tolist())


def fit_scales(logs: Sequence[ScaleTrials], start: IdentityParams) -> IdentityParams:
    """A view that no log has keeps its scale."""

    def scaled(params: IdentityParams, view: str, numbers: list[float]) -> IdentityParams:
        views = params.model.views | {view: ViewCalibration(*numbers)}
        return replace(params, model=amended(params.model, views=views))

    def fitted(params: IdentityParams, view: str) -> IdentityParams:
        def loss(numbers: list[float]) -> float:
            tried = scaled(params, view, numbers)
            return sum(log.guesses(tried).loss(tried) for log in logs if log.view == view)

        return scaled(params, view, _least(loss, [20.0, 2.0, 0.0], 1))

    return reduce(fitted, sorted({log.view for log in logs}), start)


def without_addresses(guesses: Guesses) -> Guesses:
    return guesses.only(guesses.scores.by_view.keys() - {AddressView.name})


def fit_weights(logs: Sequence[Guesses], start: IdentityParams) -> IdentityParams:
    """Addresses are off by default, so the weight of settings is fitted without them, and theirs last.

    Staging invents names and absences, so it can say nothing of what the other views are worth.
    No weight is above 1, since a stranger can copy a clue, and it must be worth no more than its rarity.
    """
    overlapping = [entry for entry in start.model.fusion if len(entry) > 1]

    def fitted(params: IdentityParams, view: str, some: Sequence[Guesses]) -> IdentityParams:
        def weighted(weight: float) -> IdentityParams:
            fusion = [*params.model.fusion, {view: weight}]
            return replace(params, model=amended(params.model, fusion=fusion))

        def loss(numbers: list[float]) -> float:
            [weight] = numbers
            return fmean(log.loss(weighted(weight)) for log in some) + _WEIGHT_RIDGE * (weight - 1) ** 2

        shown = any(view in log.scores.by_view for log in some)
        return weighted(*_least(loss, [1.0], 2, most=1.0)) if shown else params

    params = replace(start, model=amended(start.model, fusion=overlapping))
    params = fitted(params, SettingsView.name, [*map(without_addresses, logs)])
    return fitted(params, AddressView.name, logs)


def describe(guesses: Guesses, params: IdentityParams) -> str:
    return (
        f"{len(guesses.own)} guesses, top-1 {guesses.top(params):.3f}, log loss {guesses.loss(params):.3f}, "
        f"calibration error {guesses.calibration_error(params):.3f}"
    )


def threshold_lines(staged: Mapping[Path, Sequence[Newcomer]], params: IdentityParams) -> Iterator[str]:
    """The aliases go through the daemon's own pipeline, and so are scored by the installed model."""
    yield "watchlist_p"
    yield from left_out({str(log): list(watchlist_trials(each, params)) for log, each in staged.items()})
    for name, behaviour_only in (("alias_p", False), ("behaviour_only_p", True)):
        settings = AnalysisSettings(enabled=("identity",), behaviour_only=behaviour_only)
        yield name
        yield from left_out({str(log): list(alias_trials(log, settings, people_of(log))) for log in staged})


@click.command()
@click.argument("logs", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
def main(logs: Sequence[Path], out: Path) -> None:
    """Fit the identity model on LOGS, one for each community, and print how it does on each left out."""
    try:
        disguised = {path: scale_trials(path) for path in logs}
    except SidecarError as error:
        raise click.UsageError(str(error)) from error
    if empty := [path for path, found in disguised.items() if not found]:
        raise click.UsageError(f"{empty[0]} has no players who come back often enough")
    every = [each for found in disguised.values() for each in found]
    params = fit_scales(every, default_params())
    staged = {path: staged_evaders(path, params) for path in logs}
    evaders = {path: Guesses.of(made) for path in logs if (made := guesses_on(staged[path]))}
    for path in logs:
        click.echo(path)
        for own in disguised[path]:
            rest = [each for each in every if each is not own and each.view == own.view]
            tried, source = fit_scales(rest, params), "the other logs" if rest else "this log"
            click.echo(f"  {own.view}, fitted on {source}: {describe(own.guesses(tried), tried)}")
        if path in evaders and len(evaders) > 1:
            tried = fit_weights([each for other, each in evaders.items() if other != path], params)
            click.echo(
                f"  evaders, weighted on the others: {describe(without_addresses(evaders[path]), tried)}"
            )
    params = fit_weights(list(evaders.values()), params) if evaders else params
    out.write_bytes(msgspec.json.format(msgspec.json.encode(params.model)) + b"\n")
    if len(evaders) > 1:
        for line in threshold_lines({path: staged[path] for path in evaders}, params):
            click.echo(line)


if __name__ == "__main__":
    main()
