"""The chance that a new account is someone whom the admin has banned or watches."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from sidecar.analysis.identity.calibration import shipped_calibration
from sidecar.analysis.identity.gallery import Gallery, Probe
from sidecar.analysis.identity.profiles import Floats
from sidecar.analysis.identity.technique import TECHNIQUE

WATCHLIST_P = 0.97
WATCHLIST_P_MID_MATCH = 0.997


def watch_chances(
    gallery: Gallery, watched: Collection[str], accounts: Sequence[Callable[[str], Probe]], own: str = ""
) -> Floats:
    """For each account, given as its evidence by view, the chance of being each known player but `own`.

    Absence says nothing about someone who was banned, so the watched keep at least an even share of the
    prior. Nobody is ruled out for being in the lobby: a style that a regular there shares is no rare one.
    """
    prior = gallery.log_prior.copy()
    columns = [gallery.column[player] for player in watched if player in gallery.column]
    prior[columns] = np.maximum(prior[columns], -np.log(len(prior)))
    log_odds = np.tile(prior - np.logaddexp.reduce(prior), (len(accounts), 1))
    technique = [evidence(TECHNIQUE) for evidence in accounts]
    say = gallery.technique.say_of_others(technique)
    for name, view in gallery.views.items():
        if likeness := view.compare([evidence(name) for evidence in accounts]):
            log_odds += say * shipped_calibration().views[name].log_ratio(likeness)
    log_odds += gallery.technique.log_ratio(technique)
    if own in gallery.column:
        log_odds[:, gallery.column[own]] = -np.inf
    chances: Floats = np.exp(log_odds - np.logaddexp(0, np.logaddexp.reduce(log_odds, axis=1, keepdims=True)))
    return chances
