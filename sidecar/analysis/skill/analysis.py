"""Rates everyone in a lobby."""

from collections.abc import Sequence

from msgspec.structs import replace

from sidecar.analysis.protocol import AnalysisResult, MatchSnapshot
from sidecar.analysis.skill.examples import LOOKS, ExampleCollector
from sidecar.analysis.skill.features import (
    EXTRACTORS,
    FEATURES,
    EvidenceSource,
    LobbyReadings,
    has_played,
    rated_members,
    read,
)
from sidecar.analysis.skill.model import RapidModel, model_for, shipped
from sidecar.analysis.skill.rating import (
    NEWCOMER,
    RATINGS,
    Evidence,
    Rating,
    RatingState,
    mode_kind,
    scope,
    standing,
)
from sidecar.analysis.skill.results import Entrant, result_evidence
from sidecar.analysis.skill.smurf import DEBUTS, debuts
from sidecar.features.performance import Performance
from sidecar.match.accounts import Member
from sidecar.settings import AnalysisSettings

_NOTHING = Evidence()


class SkillAnalysis:
    """A tick rates the match as if it ended there, so the end of a match moves nobody's rating.

    `model` replaces the server's own and the shipped one.
    """

    extractors = (*EXTRACTORS, ExampleCollector)
    aggregates = (RATINGS, LOOKS, DEBUTS)

    def __init__(self, settings: AnalysisSettings, model: RapidModel | None = None) -> None:
        self._model = model
        shipped()  # A damaged install must fail now, and not at the first match.

    def estimate(self, lobby: MatchSnapshot) -> AnalysisResult:
        outcome, header, members = AnalysisResult(), lobby.header, rated_members(lobby)
        if not members:
            return outcome
        kind = mode_kind(header)
        where = scope(header.game, kind)
        pasts = [standing(lobby.state_cache, m.player.id, header.game, kind, header.date) for m in members]
        readings = read(lobby, members, [past.belief()[0] for past in pasts])
        rapid = _rapid(self._model or model_for(lobby.state_cache, header.game), readings)
        showings = _with_results(lobby, members, pasts, rapid, readings)
        for member, past, showing in zip(members, pasts, showings, strict=True):
            played = has_played(member)
            # What a first match started from is stored with it, so that its rows alone rebuild a rating.
            row = showing if past.matches else past.then(showing)
            after = past.then(showing) if past.matches else row
            # Silence is a hint about a stranger, but no reason to touch a rating that was earned.
            rating = Rating.of(after if played or past is NEWCOMER else past)
            outcome.estimates.append(rating.message(member.player, header.game, kind))
            if member.remembered and played:
                outcome.rows.append(RATINGS.row(where, member.player.id, "", row))
        return outcome

    def conclude(self, lobby: MatchSnapshot) -> AnalysisResult:
        outcome = self.estimate(lobby)
        new = debuts(lobby, outcome.estimates)
        rows = [*outcome.rows, *new.rows, *lobby.features(ExampleCollector).rows(lobby)]
        return AnalysisResult(outcome.estimates, new.findings, rows)


def _rapid(model: RapidModel, readings: LobbyReadings) -> list[RatingState]:
    evidence: dict[EvidenceSource, list[Evidence]] = dict.fromkeys(
        FEATURES, [_NOTHING] * len(readings.played_s)
    )
    basis: dict[EvidenceSource, tuple[str, ...]] = dict.fromkeys(FEATURES, ())
    for source, found in readings.sources.items():
        if part := model.parts.get(source):
            evidence[source] = part.evidence(source, found, readings.level if source == "play" else 0.0)
            basis[source] = tuple(sorted(part.basis(source, found)))
    both = tuple(sorted(basis["play"] + basis["input"]))
    showings = []
    for play, keys, played_s, support in zip(
        evidence["play"], evidence["input"], readings.played_s, readings.support, strict=True
    ):
        if play.weight > 0:
            words = (both if keys.weight > 0 else basis["play"]) + support
        else:
            play, words = _NOTHING, basis["input"] if keys.weight > 0 else ()
        keys = keys if keys.weight > 0 else _NOTHING
        showings.append(RatingState(play, keys, basis=words, observed_s=played_s, matches=1))
    return showings


def _with_results(
    lobby: MatchSnapshot,
    members: Sequence[Member],
    pasts: Sequence[RatingState],
    rapid: Sequence[RatingState],
    readings: LobbyReadings,
) -> list[RatingState]:
    """The rapid estimate is the prior that the finishing order updates."""
    stayed = readings.stayed_s
    longest = max(*stayed, 1e-9)
    entrants = [
        Entrant(
            *pasts[n].then(rapid[n]).belief(),
            readings.kills[n],
            readings.deaths[n],
            stayed[n] / longest,
            member.session.played_for,
        )
        for n, member in enumerate(members)
    ]
    scores = lobby.features(Performance).team_scores if lobby.header.has_teams else {}
    return [
        replace(showing, results=results, basis=(*showing.basis, "results"))
        if results.weight > 0
        else showing
        for showing, results in zip(rapid, result_evidence(entrants, scores), strict=True)
    ]
