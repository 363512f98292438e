"""Keeps a match that was played unlike the account's owner out of their profile."""

from collections.abc import Sequence

import numpy as np

from sidecar.analysis.identity.calibration import Calibration
from sidecar.analysis.identity.gallery import Gallery
from sidecar.analysis.identity.subject import Subject

_SETTLED_WEIGHT = 3.0
"""About four matches. A thinner profile is no surer than the match that differs from it."""
_DOUBTFUL_LOG_RATIO = -2.0
_RECENT_MATCHES = 10
_MAX_RECENT_DOUBTS = 5
"""Beyond this many it is taken for a new style, and learned."""


def doubtful(subjects: Sequence[Subject], gallery: Gallery, calibration: Calibration) -> list[bool]:
    """For each subject, whether this match is much likelier to be someone else's than their own."""
    columns = {at: gallery.column.get(s.member.player.id) for at, s in enumerate(subjects) if _settled(s)}
    own = {at: column for at, column in columns.items() if column is not None}
    log_ratios = np.zeros(len(subjects))
    for name, view in gallery.views.items():
        if own and (likeness := view.compare([(None, subjects[at].latest.get(name)) for at in own])):
            ratios = calibration.views[name].log_ratio(likeness)
            log_ratios[[*own]] += ratios[range(len(own)), [*own.values()]]
    return [ratio < _DOUBTFUL_LOG_RATIO for ratio in log_ratios.tolist()]


def _settled(subject: Subject) -> bool:
    past = subject.past
    return (
        past is not None
        and any(sketch.weight >= _SETTLED_WEIGHT for sketch in past.views.values())
        and sum(sample.doubtful for sample in past.samples[-_RECENT_MATCHES:]) < _MAX_RECENT_DOUBTS
    )
