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
    knowledge = lobby.knowledge
    stays = {m.player.id: m.stay for m in lobby.members if m.remembered and m.stay.fought}
    accounts = [*stays, *(account for account, person in knowledge.merged.items() if person in stays)]
    chances = {}
    for alert in (case.alert for case in knowledge.cases.naming(accounts) if case.alert.state == "open"):
        people = [knowledge.person(each) for each in alert.mentions()]
        found_again = any(
            finding.kind == alert.kind and {player.id for player in finding.players} >= set(people)
            for finding in outcome.findings
        )
        if not found_again and (p := _chance(lobby, outcome, alert.kind, people, stays)) is not None:
            chances[alert.case] = p
    return chances


def _chance(
    lobby: MatchSnapshot,
    outcome: AnalysisResult,
    kind: str,
    people: Sequence[str],
    stays: Mapping[str, PlayerSession],
) -> float | None:
    if not stays.keys() >= set(people):
        return None
    teams = lobby.header.has_teams
    match kind, people:
        case "pact", _:
            met = {row.key for row in outcome.rows if row.ledger is PAIRS}
            pairs = (
                _after(lobby, outcome, PAIRS, key) for key in combinations(sorted(people), 2) if key in met
            )
            return min((pact_model.one_pact_chance(pair.belief) for pair in pairs if pair), default=None)
        case "feeding", [giver, taker] if not teams or stays[giver].played_for != stays[taker].played_for:
            suspicion = _after(lobby, outcome, FED, (giver, taker))
        case "team-betrayal", [player] if teams:
            suspicion = _after(lobby, outcome, BETRAYED, (player, ""))
        case _:
            return None
    return ExcessEvidence.of(suspicion).p if suspicion else None


def _after(
    lobby: MatchSnapshot, outcome: AnalysisResult, ledger: Aggregate[Any, StateT], key: Key
) -> StateT | None:
    """The state that this match leaves."""
    before = lobby.knowledge.book(ledger, lobby.header.game).get(*key)
    row = next((row for row in outcome.rows if row.ledger is ledger and row.key == key), None)
    return ledger.fold(before, row.data, lobby.header) if row else before
