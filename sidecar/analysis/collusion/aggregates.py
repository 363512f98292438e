"""What is kept about each pair of players, keyed by their ids in order and scoped by game."""

from collections.abc import Sequence

from msgspec import Struct

from sidecar.analysis.collusion import pact_model
from sidecar.records import Aggregate, MatchHeader

MATCHES_SHOWN = 16


class HeldFire(Struct, frozen=True, array_like=True):
    """One pair's chances to shoot each other in one match. `restraint` is a log Bayes factor for a pact."""

    chances: int
    fired: int
    expected: float
    restraint: float
    look_at: tuple[float, ...]
    """When they held their fire longest, in seconds into the match."""


class Meeting(Struct, frozen=True, omit_defaults=True):
    """One pair in one match: their fights, the negative binomial expected of them, and the lobby's size."""

    seen: int
    expected: float
    shape: float
    players: int
    sight: HeldFire | None = None
    look_at: tuple[float, ...] = ()


class PastMatch(Struct, frozen=True, array_like=True):
    """A match that a person can look up."""

    match: str
    map: str
    seen: int
    expected: float
    sight: HeldFire | None = None
    look_at: tuple[float, ...] = ()
    teams: bool = False


class PairHistory(Struct, frozen=True):
    """`belief` is as of `date`. `latest` is oldest first."""

    belief: tuple[float, ...]
    date: float
    latest: tuple[PastMatch, ...]
    undated: bool = False


def fold(history: PairHistory | None, meeting: Meeting, header: MatchHeader) -> PairHistory:
    latest: tuple[PastMatch, ...]
    before: Sequence[float] = pact_model.prior(meeting.players)
    if history is None:
        date, undated, latest = header.date, not header.dated, ()
    else:
        kept = pact_model.kept_after(max(header.date - history.date, 0.0))
        before = [kept * old + (1 - kept) * new for old, new in zip(history.belief, before, strict=True)]
        (date, undated), latest = header.advance(history.date, history.undated), history.latest
    restraint = meeting.sight.restraint if meeting.sight else None
    owed = pact_model.owed(meeting.expected, teams=header.has_teams)
    after = pact_model.one_updated(before, meeting.seen, owed, meeting.shape, restraint)
    past = PastMatch(
        header.match,
        header.map,
        meeting.seen,
        round(meeting.expected, 1),
        meeting.sight,
        meeting.look_at,
        header.has_teams,
    )
    return PairHistory(after, date, (*latest, past)[-MATCHES_SHOWN:], undated)


PAIRS = Aggregate("pact-pairs", Meeting, PairHistory, fold, unordered=True)
