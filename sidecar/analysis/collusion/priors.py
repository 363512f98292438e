"""What was believed of each pair of a roster before this match."""

from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np

from sidecar.analysis.collusion import pact_model
from sidecar.analysis.collusion.aggregates import PAIRS, PairHistory
from sidecar.analysis.protocol import MatchSnapshot
from sidecar.analysis.roster import Floats, Roster


@dataclass(frozen=True, slots=True)
class Priors:
    """A column for each pair, in the order of `pairs_of`."""

    beliefs: Floats
    chances: Floats


def priors_of(lobby: MatchSnapshot, roster: Roster) -> Priors:
    """The roster must be in order of id, like the ledger's keys."""
    states, prior = lobby.state_cache.table(PAIRS, lobby.header.game).states, pact_model.prior(len(roster))
    stranger = PairHistory(prior, -np.inf, ())
    histories = [
        states.get(key, stranger) for key in combinations([player.id for player in roster.players], 2)
    ]
    stored = np.fromiter(chain.from_iterable([past.belief for past in histories]), float).reshape(
        -1, len(prior)
    )
    dates = np.array([past.date for past in histories])
    kept = pact_model.kept_after(np.maximum(lobby.header.date - dates, 0.0))
    beliefs = kept * stored.T.copy() + (1 - kept) * np.array(prior)[:, None]
    return Priors(beliefs, pact_model.pact_chance(beliefs))


def known_chances(lobby: MatchSnapshot, roster: Roster) -> list[float]:
    """The chances alone, which cost far less, and 0 for a pair without a history."""
    states, today = lobby.state_cache.table(PAIRS, lobby.header.game).states, lobby.header.date
    afresh, chances = pact_model.prior_chance(len(roster)), []
    for key in combinations([player.id for player in roster.players], 2):
        if past := states.get(key):
            kept = pact_model.kept_after(today - past.date if today > past.date else 0.0)
            chances.append(kept * pact_model.one_pact_chance(past.belief) + (1 - kept) * afresh)
        else:
            chances.append(0.0)
    return chances
