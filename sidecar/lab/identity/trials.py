"""Replays a server's history with everyone in disguise, to see how well they are recognised."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sidecar.analysis.identity import IdentityAnalysis
from sidecar.analysis.identity.gallery import Gallery, Similarity
from sidecar.analysis.identity.map_effects import by_ground
from sidecar.analysis.identity.profiles import PROFILES, Floats, Profile, Sample, extended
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


@dataclass(frozen=True, slots=True)
class DisguiseTrial:
    """The regulars of one lobby against the players known earlier. `truth` is a column or STRANGER."""

    view: str
    likeness: Similarity
    log_prior: Floats
    truth: NDArray[np.intp]


def learn(log: Path) -> list[MatchRecord]:
    """What each match of a log teaches."""
    settings = AnalysisSettings()
    pipeline = Pipeline(settings, StateCache(), analyses=[IdentityAnalysis(settings)], periodic=False)
    return [step.record for step in drive([log], pipeline) if step.record and _samples(step.record)]


def trials(records: Sequence[MatchRecord]) -> Iterator[DisguiseTrial]:
    """Splits by time at several points. At each, every quarter of the regulars in turn is left unknown."""
    for game in sorted({record.header.game for record in records}):
        matches = [record for record in records if record.header.game == game]
        for share in _CUTS:
            cut = int(len(matches) * share)
            past, future = matches[:cut], matches[cut:][: int(len(matches) * _FUTURE_SHARE) + 1]
            played = Counter(player for record in past for player in _samples(record))
            regulars = [player for player, count in played.most_common() if count >= _REGULAR_MATCHES]
            for fold in range(_FOLDS):
                gallery = Gallery.of(_knowing(past, without=set(regulars[fold::_FOLDS])), game)
                yield from _return_in_disguise(gallery, future, set(regulars))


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
) -> Iterator[DisguiseTrial]:
    disguises: dict[str, Profile] = {}
    worn: Counter[str] = Counter()
    for record in future:
        samples = {player: sample for player, sample in _samples(record).items() if player in regulars}
        for name, view in gallery.views.items():
            seen = [player for player, sample in samples.items() if name in sample.views]
            pasts = [disguises[player].views.get(name) if player in disguises else None for player in seen]
            evidence = [(past, samples[player].views[name]) for past, player in zip(pasts, seen, strict=True)]
            grounds = [by_ground(disguises.get(player), samples[player].grounds) for player in seen]
            if seen and (likeness := view.compare(evidence, grounds)):
                truth = np.array([gallery.column.get(player, STRANGER) for player in seen])
                yield DisguiseTrial(name, likeness, gallery.log_prior, truth)
        for player, sample in samples.items():
            disguises[player] = extended(disguises.get(player), replace(sample, doubtful=False))
            if disguises[player].matches == _MATCHES_IN_DISGUISE[worn[player] % len(_MATCHES_IN_DISGUISE)]:
                del disguises[player]
                worn[player] += 1
