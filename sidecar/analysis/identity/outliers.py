"""Keeps a match that was played unlike the account's owner out of their profile."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from sidecar.analysis.identity.calibration import IdentityCalibration
from sidecar.analysis.identity.gallery import MIN_WEIGHT, Gallery
from sidecar.analysis.identity.subject import Subject

_SETTLED_WEIGHT = 3.0
"""About four matches. A thinner profile is no surer than the match that differs from it."""
_BELOW_USUAL = 4.0
_ALWAYS_DOUBTFUL, _NEVER_DOUBTFUL = -2.0, 1.0
"""Log ratios. Between them it depends on how well this account's matches usually fit it."""
_RECENT_MATCHES = 10
_MAX_RECENT_DOUBTS = 5
"""Beyond this many it is taken for a new style, and learned."""


class OwnerCheck(NamedTuple):
    doubtful: bool = False
    own_fit: float | None = None


def check_owners(
    subjects: Sequence[Subject], gallery: Gallery, calibration: IdentityCalibration
) -> list[OwnerCheck]:
    """Compares each subject's match with their own profile. A short match is not judged."""
    own = {
        at: subject.past
        for at, subject in enumerate(subjects)
        if subject.past
        and subject.member.player.id in gallery.column
        and any(subject.latest[name].weight >= MIN_WEIGHT for name in gallery.views if name in subject.latest)
    }
    fits = np.zeros(len(own))
    for name, view in gallery.views.items():
        matches = [subjects[at].latest.get(name) for at in own]
        if own and (likeness := view.compare_each(matches, [*own.values()])):
            fits += calibration.views[name].log_ratio(likeness)
    checks = [OwnerCheck()] * len(subjects)
    for at, fit in zip(own, fits.round(2).tolist(), strict=True):
        checks[at] = OwnerCheck(_is_doubtful(subjects[at], fit), fit)
    return checks


def _is_doubtful(subject: Subject, fit: float) -> bool:
    past = subject.past
    if past is None or all(vector.weight < _SETTLED_WEIGHT for vector in past.views.values()):
        return False
    recent = past.samples[-_RECENT_MATCHES:]
    if sum(sample.doubtful for sample in recent) >= _MAX_RECENT_DOUBTS:
        return False
    usual = median([s.own_fit for s in recent if s.own_fit is not None and not s.doubtful] or [0.0])
    return fit < min(max(usual - _BELOW_USUAL, _ALWAYS_DOUBTFUL), _NEVER_DOUBTFUL)
