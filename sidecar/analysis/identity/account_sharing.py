"""Weighs whether an account's last few matches were played by someone other than its owner.

Only `play` habits count, as new hardware changes `input` without any change of person.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from math import inf, tanh

import numpy as np

from sidecar.analysis.identity.gallery import Gallery
from sidecar.analysis.identity.metric import Metric, lengths
from sidecar.analysis.identity.pasts import MIN_EARLIER_MATCHES, earlier_sums
from sidecar.analysis.identity.profiles import FeatureVector, Floats

SPANS = (2, 3)
"""How many of the latest matches are weighed together. One odd match accuses nobody, nor does slow drift."""
_OTHERS = 20
_OWN_WEIGHT = 1.4
_ALONE_SLOPE, _ALONE_EVEN = 28.0, 0.165
_EXCHANGE_SLOPE, _EXCHANGE_EVEN = 20.0, 0.15
_TINY = 1e-9


@dataclass(frozen=True, slots=True)
class Change:
    """`recent` and `earlier` are the account's deviations from the usual player."""

    p: float
    matches: int
    resembles: list[tuple[str, float]]
    """Up to two other accounts with their likeness, best first."""
    exchanged: bool
    """The first of them has meanwhile been playing like this account's owner."""
    recent: Floats
    earlier: Floats


class Histories:
    """The kept matches of a lobby's regulars, this one included, and of those who played last."""

    def __init__(self, gallery: Gallery, metric: Metric, latest: Mapping[str, FeatureVector]) -> None:
        pasts = gallery.pasts
        absent = (player for player in gallery.latest_first() if player in pasts and player not in latest)
        self._ids = sorted({*islice(absent, _OTHERS), *(player for player in latest if player in pasts)})
        self._metric, self._serial = metric, gallery.next_serial
        self._bots = gallery.bots[[gallery.column[player] for player in self._ids]].tolist()
        self._pasts = pasts.of(self._ids, metric)
        self._latest = [latest.get(player) for player in self._ids]
        sinces = sorted({since for at, now in enumerate(self._latest) if now for _, since in self._spans(at)})
        self._splits = dict(zip(sinces, self._split(sinces), strict=True)) if sinces else {}

    def change_in(self, player: str, at_least: float) -> Change | None:
        """The likeliest change of hands of someone in this match.

        None if it is less likely than `at_least`, or too little is known of the account.
        """
        if player not in self._ids:
            return None
        at = self._ids.index(player)
        changes = (self._weigh(at, span, since, at_least) for span, since in self._spans(at))
        return max(filter(None, changes), key=lambda change: change.p, default=None)

    def _spans(self, at: int) -> list[tuple[int, int]]:
        """Each span that leaves enough earlier matches, and the serial at which it begins."""
        serials = [*self._pasts[at].serials, self._serial]
        return [(span, serials[-span]) for span in SPANS if len(serials) - span >= MIN_EARLIER_MATCHES]

    def _weigh(self, at: int, span: int, since: int, at_least: float) -> Change | None:
        split = self._splits[since]
        likeness = split.likeness
        like = likeness[at].tolist()
        own = like[at]
        if max(like) <= own and own >= 0 and at_least >= 0.5:
            return None  # the usual case: most like their own past, which leaves both odds below even
        others = [other for other, bot in enumerate(self._bots) if bot == self._bots[at] and other != at]
        # A thin profile is expected to fit badly.
        doubt = split.recent_trust[at] * (1 - split.earlier_trust[at])
        nearest = max([0.0, *(like[other] for other in others)])
        alone = _ALONE_SLOPE * (nearest - _OWN_WEIGHT * own - doubt - _ALONE_EVEN)
        # Two people at each other's keyboards leave evidence on both accounts.
        mutual = {
            other: like[other] - own + theirs
            for other in others
            if like[other] > own and (theirs := float(likeness[other, at] - likeness[other, other])) > 0
        }
        exchange = _EXCHANGE_SLOPE * (max(mutual.values(), default=-inf) - _EXCHANGE_EVEN)
        p = (1 + tanh(max(alone, exchange) / 2)) / 2
        if p < at_least:
            return None
        ranked = sorted((other for other in others if like[other] > max(own, 0)), key=lambda o: -like[o])
        partner = max(mutual, key=mutual.__getitem__, default=None)
        exchanged = exchange > max(alone, 0) or (exchange > 0 and ranked[:1] == [partner])
        if exchanged:
            ranked.sort(key=lambda other: other != partner)
        resembles = [(self._ids[other], like[other]) for other in ranked[:2]]
        return Change(p, span, resembles, exchanged, *self._means(at, since))

    def _split(self, sinces: list[int]) -> list["_Split"]:
        """All at once, and each cut of an account only once: most fall in the same place for every match."""
        rows = {(at, len(past.serials)): at for at, past in enumerate(self._pasts)}
        chosen = [
            [rows.setdefault((at, past.cut(since)), len(rows)) for at, past in enumerate(self._pasts)]
            for since in sinces
        ]
        owners, cuts = np.array([at for at, _ in rows]), [(self._pasts[at], cut) for at, cut in rows]
        earlier = earlier_sums(self._metric, cuts)
        weights = np.array([past.evidence[cut] for past, cut in cuts])
        latest = np.array([vector.weight if vector else 0.0 for vector in self._latest])
        whole = earlier[: len(latest)] + self._metric.placed(self._latest) * latest[:, None]
        recent = whole[owners] - earlier
        recent_weights = weights[owners] + latest[owners] - weights
        recent_trust = recent_weights / (recent_weights + 2)
        earlier_trust = np.sqrt(weights / (weights + 2))
        likeness = recent @ earlier.T
        likeness *= (recent_trust / np.maximum(lengths(recent), _TINY))[:, None]
        likeness *= earlier_trust / np.maximum(lengths(earlier), _TINY)
        return [
            _Split(recent_trust[some].tolist(), earlier_trust[some].tolist(), likeness[some][:, some])
            for some in np.array(chosen)
        ]

    def _means(self, at: int, since: int) -> tuple[Floats, Floats]:
        """An account's mean deviation since a match, and before it."""
        past, latest = self._pasts[at], self._latest[at]
        cut, weight = past.cut(since), latest.weight if latest else 0.0
        recent = past.sum_of(slice(cut, None)) + weight * self._metric.deviations([latest])[0]
        recent_weight = past.evidence[-1] - past.evidence[cut] + weight
        return recent / max(recent_weight, _TINY), past.sum_of(slice(cut)) / max(past.evidence[cut], _TINY)


@dataclass(frozen=True, slots=True)
class _Split:
    """Every account before and since one match. `likeness` has recent play in rows, pasts in columns."""

    recent_trust: list[float]
    earlier_trust: list[float]
    likeness: Floats
