"""One-way hostility: three or four sides in a ring, each hunting the next. A directed block model."""

from dataclasses import dataclass
from math import log

import numpy as np

from sidecar.analysis.roster import Floats
from sidecar.analysis.teams.search import Labels, starts

# How often a side attacks its hunter, and anyone else but its prey, for each attack on its prey.
_RETURN_FIRE = np.array([0.03, 0.1, 0.25, 0.5, 0.5])[:, None]
_STRAY_FIRE = np.array([0.03, 0.1, 0.25, 0.03, 0.15])[:, None]
_SEARCH_STRAY_FIRE = 0.15
_STARTS = ((3, 6), (4, 18))
_LOPSIDED = 1.3


@dataclass(frozen=True, slots=True)
class Rings:
    """A row for each proposal. Side `n` hunts side `n + 1`, and the last hunts the first."""

    labels: Labels
    sides: Labels
    log_bayes_factor: Floats


def attack_shares(attacks: Floats) -> Floats:
    """The part of each pair's engagements that the row's player would start, going by strength alone."""
    strength = (attacks.sum(axis=1) + 1) / (attacks.sum(axis=0) + 1)
    shares: Floats = strength[:, None] / (strength[:, None] + strength)
    return shares


def is_lopsided(attacks: Floats, shares: Floats) -> bool:
    """Whether attacks run one way more than strength and chance explain. If not, no ring is worth seeking."""
    fights = attacks + attacks.T
    met = fights > 0
    misfit = (attacks - fights * shares)[met] ** 2 / (fights * shares * shares.T)[met]
    return bool(misfit.mean() > _LOPSIDED)


def propose_rings(seen: Floats, expected: Floats, crowding: Floats) -> Rings:
    """Attackers are in rows. `crowding` is what it costs to put each pair on one side."""
    labels, sides = _search(-log(_SEARCH_STRAY_FIRE) * seen - 2 * expected, crowding)
    prey = (labels + 1) % sides[:, None]
    hunts = (prey[:, :, None] == labels[:, None, :]).reshape(len(labels), -1)
    counts = np.stack([seen, seen.T, expected, expected.T]).reshape(4, -1)
    hunted, returned, to_prey, to_hunter = counts @ hunts.T
    total = seen.sum()
    scale = (to_prey + _RETURN_FIRE * to_hunter + _STRAY_FIRE * (total - to_prey - to_hunter)) / total
    fit = returned * np.log(_RETURN_FIRE) + (total - hunted - returned) * np.log(_STRAY_FIRE)
    return Rings(labels, sides, np.logaddexp.reduce(fit - total * np.log(scale), axis=0) - log(len(fit)))


def ring_hostility(sides: int) -> Floats:
    return np.where(np.roll(np.eye(sides), 1, axis=1), 1.0, _SEARCH_STRAY_FIRE)


def _search(hunting: Floats, crowding: Floats) -> tuple[Labels, Labels]:
    """From every start at once, moves whichever player gains most, until nobody gains."""
    size = len(hunting)
    first, sides = starts(size, _STARTS)
    labels, runs, players = first.copy(), np.arange(len(first)), np.arange(size)
    side = np.arange(sides.max())
    closed = np.where(side < sides[:, None], 0.0, -np.inf)[:, :, None]
    roles = (side + np.array([1, -1, 0])[:, None, None]) % sides[:, None]
    weights = np.stack([hunting.T, hunting, -crowding])[:, None]
    for _ in range(2 * size):
        pull = ((roles[..., None] == labels[:, None, :]) @ weights).sum(axis=0) + closed
        gains = (pull - pull[runs[:, None], labels, players][:, None, :]).reshape(len(runs), -1)
        moves = gains.argmax(axis=1)
        moving = np.flatnonzero(gains[runs, moves] > 1e-9)
        if not len(moving):
            break
        labels[moving, moves[moving] % size] = moves[moving] // size
    return labels, sides
