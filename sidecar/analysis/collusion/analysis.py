"""Joins inferred teams and pact alerts into one analysis."""

from collections.abc import Sequence
from typing import Any

from sidecar.analysis.collusion.ledger import PAIRS
from sidecar.analysis.collusion.pacts import judge_pacts
from sidecar.analysis.collusion.teams import infer_teams
from sidecar.analysis.protocol import Lobby, Outcome
from sidecar.features.family import Family
from sidecar.features.fights import Fights
from sidecar.features.sight import Sightings
from sidecar.records import Ledger
from sidecar.settings import AnalysisSettings


class CollusionAnalysis:
    families: Sequence[type[Family]] = (Fights, Sightings)
    ledgers: Sequence[Ledger[Any, Any]] = (PAIRS,)

    def __init__(self, settings: AnalysisSettings) -> None:
        """No setting is read here: the window and who counts as a player come with the lobby."""

    def estimate(self, lobby: Lobby) -> Outcome:
        return _analyse(lobby, final=False)

    def conclude(self, lobby: Lobby) -> Outcome:
        return _analyse(lobby, final=True)


def _analyse(lobby: Lobby, *, final: bool) -> Outcome:
    outcome = judge_pacts(lobby, final=final)
    if teams := infer_teams(lobby, final=final):
        outcome.estimates.append(teams)
    return outcome
