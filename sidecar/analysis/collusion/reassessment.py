"""What a match says of the open cases that it did not bear out."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from sidecar.analysis.collusion import pact_model
from sidecar.analysis.collusion.aggregates import PAIRS
from sidecar.analysis.collusion.betrayal import BETRAYED
from sidecar.analysis.collusion.feeding import FED
from sidecar.analysis.collusion.sequential_test import ExcessEvidence
from sidecar.analysis.protocol import AnalysisResult, MatchSnapshot
from sidecar.match.session import PlayerSession
from sidecar.records import Aggregate, Key, StateT


def reassess(lobby: MatchSnapshot, outcome: AnalysisResult) -> dict[str, float]:
    """By case, its `p` after this match. A match in which it could not have shown says nothing of a case."""
    state_cache = lobby.state_cache
    sessions = {m.player.id: m.session for m in lobby.members if m.remembered and m.session.fought}
    accounts = [*sessions, *(account for account, person in state_cache.merged.items() if person in sessions)]
    chances = {}
    for alert in (case.alert for case in state_cache.cases.naming(accounts) if case.alert.state == "open"):
        people = [state_cache.person(each) for each in alert.mentions()]
        found_again = any(
            finding.kind == alert.kind and {player.id for player in finding.players} >= set(people)
            for finding in outcome.findings
        )
        if not found_again and (p := _chance(lobby, outcome, alert.kind, people, sessions)) is not None:
            chances[alert.case] = p
    return chances


def _chance(
    lobby: MatchSnapshot,
    outcome: AnalysisResult,
    kind: str,
    people: Sequence[str],
    sessions: Mapping[str, PlayerSession],
) -> float | None:
    if not sessions.keys() >= set(people):
        return None
    teams = lobby.header.has_teams
    match kind, people:
        case "pact", _:
            met = {row.key for row in outcome.rows if row.aggregate is PAIRS}
            pairs = (
                _after(lobby, outcome, PAIRS, key) for key in combinations(sorted(people), 2) if key in met
            )
            return min((pact_model.one_pact_chance(pair.belief) for pair in pairs if pair), default=None)
        case "feeding", [giver, taker] if (
            not teams or sessions[giver].played_for != sessions[taker].played_for
        ):
            suspicion = _after(lobby, outcome, FED, (giver, taker))
        case "team-betrayal", [player] if teams:
            suspicion = _after(lobby, outcome, BETRAYED, (player, ""))
        case _:
            return None
    return ExcessEvidence.of(suspicion).p if suspicion else None


def _after(
    lobby: MatchSnapshot, outcome: AnalysisResult, aggregate: Aggregate[Any, StateT], key: Key
) -> StateT | None:
    """The state that this match leaves."""
    before = lobby.state_cache.table(aggregate, lobby.header.game).get(*key)
    row = next((row for row in outcome.rows if row.aggregate is aggregate and row.key == key), None)
    return aggregate.fold(before, row.data, lobby.header) if row else before
