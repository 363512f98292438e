"""Weighs whether an account's last few matches were played by someone other than its owner.

Only `play` habits count, as new hardware changes `input` without any change of person.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from heapq import nlargest

import numpy as np
from scipy.special import expit

from sidecar.analysis.identity.gallery import Gallery
from sidecar.analysis.identity.habits import PLAY
from sidecar.analysis.identity.metric import Metric
from sidecar.analysis.identity.profiles import Floats, Sketch

MIN_EARLIER_MATCHES = 5
SPANS = (2, 3)
"""How many of the latest matches are weighed together. One odd match accuses nobody, nor does slow drift."""
_OTHERS = 20
_OWN_WEIGHT = 1.4
_ALONE_SLOPE, _ALONE_EVEN = 28.0, 0.165
_EXCHANGE_SLOPE, _EXCHANGE_EVEN = 20.0, 0.15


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

    def __init__(self, gallery: Gallery, metric: Metric, latest: Mapping[str, Sketch]) -> None:
        profiles = {
            player: profile
            for player in gallery.ids
            if (profile := gallery.profiles.get(player)) and profile.matches >= MIN_EARLIER_MATCHES
        }
        absent = (player for player in profiles if player not in latest)
        others = nlargest(_OTHERS, absent, key=lambda player: profiles[player].samples[-1].serial)
        self._ids = sorted({*others, *(player for player in latest if player in profiles)})
        self._metric = metric
        self._bots = gallery.bots[[gallery.column[player] for player in self._ids]]
        played = [
            (at, sample.serial, sample.views[PLAY])
            for at, player in enumerate(self._ids)
            for sample in profiles[player].samples
            if PLAY in sample.views
        ]
        played += [(at, gallery.next_serial, latest[p]) for at, p in enumerate(self._ids) if p in latest]
        self._owners = np.array([owner for owner, _, _ in played], dtype=np.intp)
        self._serials = np.array([serial for _, serial, _ in played])
        self._weights = np.eye(len(self._ids))[:, self._owners] * [sketch.weight for _, _, sketch in played]
        self._deviations = metric.deviations([sketch for _, _, sketch in played])
        self._splits: dict[int, _Split] = {}

    def change_in(self, player: str) -> Change | None:
        """The likeliest change of hands. None if too little is known of the account."""
        if player not in self._ids:
            return None
        at = self._ids.index(player)
        serials = self._serials[self._owners == at].tolist()
        spans = (span for span in SPANS if len(serials) - span >= MIN_EARLIER_MATCHES)
        return max((self._weigh(at, span, serials[-span]) for span in spans), key=lambda c: c.p, default=None)

    def _weigh(self, at: int, span: int, since: int) -> Change:
        split = self._split(since)
        like, own = split.likeness[at], split.likeness[at, at]
        others = self._bots == self._bots[at]
        others[at] = False
        # A thin profile is expected to fit badly.
        doubt = split.recent_trust[at] * (1 - split.earlier_trust[at])
        alone = _ALONE_SLOPE * (like[others].max(initial=0.0) - _OWN_WEIGHT * own - doubt - _ALONE_EVEN)
        # Two people at each other's keyboards leave evidence on both accounts.
        theirs = split.likeness[:, at] - split.likeness.diagonal()
        mutual = np.where(others & (like > own) & (theirs > 0), like - own + theirs, -np.inf)
        exchange = _EXCHANGE_SLOPE * (mutual.max() - _EXCHANGE_EVEN)
        ranked = [
            other for other in np.argsort(-like).tolist() if others[other] and like[other] > max(own, 0)
        ]
        exchanged = bool(exchange > max(alone, 0) or (exchange > 0 and ranked[0] == mutual.argmax()))
        if exchanged:
            ranked.sort(key=lambda other: other != mutual.argmax())
        resembles = [(self._ids[other], float(like[other])) for other in ranked[:2]]
        p = float(expit(max(alone, exchange)))
        return Change(p, span, resembles, exchanged, split.recent[at], split.earlier[at])

    def _split(self, since: int) -> "_Split":
        if since not in self._splits:
            recent, recent_trust = self._means(self._weights * (self._serials >= since))
            earlier, earlier_trust = self._means(self._weights * (self._serials < since))
            earlier_trust = np.sqrt(earlier_trust)
            cosine = self._metric.directions(recent) @ self._metric.directions(earlier).T
            likeness = cosine * np.outer(recent_trust, earlier_trust)
            self._splits[since] = _Split(recent, earlier, recent_trust, earlier_trust, likeness)
        return self._splits[since]

    def _means(self, weights: Floats) -> tuple[Floats, Floats]:
        totals = weights.sum(axis=1)
        return weights @ self._deviations / np.maximum(totals, 1e-9)[:, None], totals / (totals + 2)


@dataclass(frozen=True, slots=True)
class _Split:
    """Every account before and since one match. `likeness` has recent play in rows, pasts in columns."""

    recent: Floats
    earlier: Floats
    recent_trust: Floats
    earlier_trust: Floats
    likeness: Floats
