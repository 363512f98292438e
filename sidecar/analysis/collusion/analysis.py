"""Joins inferred teams and the alerts for pacts, feeding and betrayal into one analysis."""

from collections.abc import Sequence
from typing import Any

from sidecar.analysis.collusion.aggregates import PAIRS
from sidecar.analysis.collusion.betrayal import BETRAYED, judge_betrayal
from sidecar.analysis.collusion.feeding import FED, judge_feeding
from sidecar.analysis.collusion.pacts import judge_pacts
from sidecar.analysis.collusion.reassessment import reassess
from sidecar.analysis.protocol import AnalysisResult, MatchSnapshot
from sidecar.analysis.teams.analysis import infer_teams
from sidecar.features.base import FeatureExtractor
from sidecar.features.engagements import Fights, HitLog
from sidecar.features.sight import Sightings
from sidecar.messages import Teams
from sidecar.records import Aggregate
from sidecar.settings import AnalysisSettings


class CollusionAnalysis:
    extractors: Sequence[type[FeatureExtractor]] = (Fights, HitLog, Sightings)
    aggregates: Sequence[Aggregate[Any, Any]] = (PAIRS, FED, BETRAYED)

    def __init__(self, settings: AnalysisSettings) -> None:
        self._false_alerts = settings.false_alerts_per_100_matches

    def estimate(self, lobby: MatchSnapshot) -> AnalysisResult:
        return self._pacts_and_teams(lobby, final=False)

    def conclude(self, lobby: MatchSnapshot) -> AnalysisResult:
        """Feeding and betrayal are judged only here: any stretch of a match can be one-sided."""
        outcome = self._pacts_and_teams(lobby, final=True)
        for judge in (judge_feeding, judge_betrayal):
            judged = judge(lobby, self._false_alerts)
            outcome.findings += judged.findings
            outcome.rows += judged.rows
        outcome.reassessed = reassess(lobby, outcome)
        return outcome

    def _pacts_and_teams(self, lobby: MatchSnapshot, *, final: bool) -> AnalysisResult:
        outcome = judge_pacts(lobby, final=final, false_alerts=self._false_alerts)
        if not (final and Teams in lobby.unread) and (teams := infer_teams(lobby, final=final)):
            outcome.estimates.append(teams)
        return outcome
