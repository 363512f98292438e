"""Rates everyone in a lobby."""

from collections.abc import Sequence

from msgspec.structs import replace

from sidecar.analysis.protocol import Lobby, Outcome
from sidecar.analysis.skill.model import RapidModel, model_for
from sidecar.analysis.skill.rating import NEWCOMER, RATINGS, Evidence, Rating, Showing, mode_kind, scope
from sidecar.analysis.skill.readings import FAMILIES, LobbyReadings, Source, has_played, rated_members, read
from sidecar.analysis.skill.results import Entrant, result_evidence
from sidecar.settings import AnalysisSettings


class SkillAnalysis:
    """A tick rates the match as if it ended there, so the end of a match moves nobody's rating.

    `model` replaces the server's own and the shipped one.
    """

    families = FAMILIES
    ledgers = (RATINGS,)

    def __init__(self, settings: AnalysisSettings, model: RapidModel | None = None) -> None:
        self._model = model

    def estimate(self, lobby: Lobby) -> Outcome:
        outcome, header, members = Outcome(), lobby.header, rated_members(lobby)
        if not members:
            return outcome
        kind = mode_kind(header)
        book = lobby.knowledge.book(RATINGS, scope(header.game, kind))
        pasts = [(book.get(member.player.id) or NEWCOMER).on(header.date) for member in members]
        readings = read(lobby, members, [past.belief()[0] for past in pasts])
        rapid = _rapid(self._model or model_for(lobby.knowledge, header.game), readings)
        for member, past, showing in zip(members, pasts, _with_results(pasts, rapid, readings), strict=True):
            played = has_played(member)
            # Silence is a hint about a stranger, but no reason to touch a rating that was earned.
            rating = Rating.of(past if past.matches and not played else past.then(showing))
            outcome.estimates.append(rating.message(member.player, header.game, kind))
            if member.remembered and played:
                outcome.rows.append(RATINGS.row(scope(header.game, kind), member.player.id, "", showing))
        return outcome

    def conclude(self, lobby: Lobby) -> Outcome:
        return self.estimate(lobby)


def _rapid(model: RapidModel, readings: LobbyReadings) -> list[Showing]:
    evidence: dict[Source, list[Evidence]] = {}
    basis: dict[Source, set[str]] = {}
    for source, found in readings.sources.items():
        if part := model.parts.get(source):
            evidence[source] = part.evidence(source, found, readings.level if source == "play" else 0.0)
            basis[source] = part.basis(source, found)
    showings = []
    for row, played_s in enumerate(readings.played_s):
        own = {source: each[row] for source, each in evidence.items() if each[row].weight > 0}
        words = tuple(sorted(word for source in own for word in basis[source]))
        words += readings.support[row] if "play" in own else ()
        play, keys = own.get("play", Evidence()), own.get("input", Evidence())
        showings.append(Showing(play, keys, basis=words, observed_s=played_s, matches=1))
    return showings


def _with_results(
    pasts: Sequence[Showing], rapid: Sequence[Showing], readings: LobbyReadings
) -> list[Showing]:
    """The rapid estimate is the prior that the finishing order updates."""
    entrants = [
        Entrant(*past.then(showing).belief(), kills, deaths)
        for past, showing, kills, deaths in zip(pasts, rapid, readings.kills, readings.deaths, strict=True)
    ]
    return [
        replace(showing, results=results, basis=(*showing.basis, "results"))
        if results.weight > 0
        else showing
        for showing, results in zip(rapid, result_evidence(entrants), strict=True)
    ]
