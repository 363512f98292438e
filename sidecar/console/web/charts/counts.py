"""Expected against seen: the picture of a pact, of feeding and of betrayal."""

from collections.abc import Mapping
from dataclasses import dataclass

from markupsafe import Markup
from pydantic import BaseModel, Field

from sidecar.answers import Played
from sidecar.console.web.charts.canvas import Count, Label, draw
from sidecar.messages import Alert, Player

MATCHES_SHOWN = 16
PAIRS_SHOWN = 15
_ENOUGH_SHOTS = 10
"""Fewer expected shots than this never make a case."""


class _Sight(BaseModel):
    chances: Count
    seen: Count = Field(alias="fired")
    expected: Count


class _Counts(BaseModel):
    expected: Count
    seen: Count
    sight: _Sight | None = None


class _Match(_Counts):
    match: Label = ""
    map: Label = ""
    look_at: list[Count] = []


class _Pair(_Counts):
    players: tuple[str, str]


class _Evidence(_Counts):
    matches: list[_Match] = []
    pairs: list[_Pair] = []


@dataclass(frozen=True, slots=True)
class _Row:
    """`counts` is None for a match whose log did not say who saw whom."""

    counts: _Counts | _Sight | None
    number: int = 0
    match: _Match | None = None
    players: tuple[Player, ...] = ()


def expected_and_seen(alert: Alert, played: Mapping[str, Played]) -> Markup:
    found = _Evidence.model_validate(alert.evidence)
    by_sight = _rests_on_sight(found)
    matches = [
        _Row(match.sight if by_sight else match, number, match)
        for number, match in list(enumerate(found.matches, 1))[-MATCHES_SHOWN:]
    ]
    known = {player.id: player for player in alert.players}
    pairs = [
        _Row(pair.sight if by_sight else pair, players=tuple(known[each] for each in pair.players))
        for pair in found.pairs[:PAIRS_SHOWN]
        if known.keys() >= set(pair.players)
    ]
    return draw(
        "counts", alert=alert, found=found, by_sight=by_sight, matches=matches, pairs=pairs, played=played
    )


def _rests_on_sight(found: _Evidence) -> bool:
    """Whether held fire says more than the missing fights do."""
    sight = found.sight
    if sight is None or sight.expected < _ENOUGH_SHOTS:
        return False
    return sight.expected - sight.seen >= found.expected - found.seen
