"""What is kept about each pair of players, keyed by their ids in order and scoped by game."""

import numpy as np
from msgspec import Struct

from sidecar.analysis.collusion import belief
from sidecar.records import Ledger, MatchHeader

MATCHES_SHOWN = 16


class Meeting(Struct, frozen=True):
    """One pair in one match: their fights, the negative binomial expected of them, and the lobby's size."""

    seen: int
    expected: float
    shape: float
    players: int


class Sighting(Struct, frozen=True, array_like=True):
    """A match that a person can look up."""

    match: str
    map: str
    seen: int
    expected: float


class PairHistory(Struct, frozen=True):
    """`belief` is as of `date`. `latest` is oldest first."""

    belief: tuple[float, ...]
    date: float
    latest: tuple[Sighting, ...]


def fold(history: PairHistory | None, meeting: Meeting, header: MatchHeader) -> PairHistory:
    latest: tuple[Sighting, ...]
    if history is None:
        before, date, latest = belief.prior(meeting.players), header.date, ()
    else:
        before = belief.faded(np.array(history.belief), header.date - history.date, meeting.players)
        date, latest = max(header.date, history.date), history.latest
    after = belief.updated(before, meeting.seen, meeting.expected, meeting.shape)
    sighting = Sighting(header.match, header.map, meeting.seen, round(meeting.expected, 1))
    return PairHistory(tuple(after.tolist()), date, (*latest, sighting)[-MATCHES_SHOWN:])


PAIRS = Ledger("pact-pairs", Meeting, PairHistory, fold)
