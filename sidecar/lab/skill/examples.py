"""Runs logs through the pipeline, and keeps what the rapid model would have seen of each player."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path

from sidecar.analysis.protocol import AnalysisResult, MatchSnapshot
from sidecar.analysis.skill import SkillAnalysis
from sidecar.analysis.skill.features import (
    EXTRACTORS,
    Array,
    EvidenceSource,
    age_s,
    has_played,
    rated_members,
    read,
)
from sidecar.analysis.skill.model import RapidModel
from sidecar.analysis.skill.rating import RATINGS, RatingState, is_regular
from sidecar.features.performance import Performance
from sidecar.ids import player_id
from sidecar.pipeline import Pipeline
from sidecar.replay import Reading, drive
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache

MARKS_S = (10.0, 30.0, 60.0, 180.0, inf)
"""How far into each match a look is taken. A match that ends sooner is seen at its end."""
_PERIOD_S = 5.0


@dataclass(frozen=True, slots=True)
class TrainingExample:
    player: str
    mark_s: float
    source: EvidenceSource
    features: Array
    amount: float


@dataclass(frozen=True, slots=True)
class GameExamples:
    """All that the logs showed of one game. `regulars` has the long-run rating of each, by id."""

    name: str
    looks: Sequence[TrainingExample]
    names: Mapping[str, set[str]]
    regulars: Mapping[str, float]

    def labelled(self, labels: Mapping[str, float]) -> dict[str, str]:
        """The label that names each player, by a nickname, GUID or id."""
        by_id = {player_id(label): label for label in labels}
        found = {
            player: by_id.get(player) or min(names & labels.keys(), default=None)
            for player, names in self.names.items()
        }
        return {player: label for player, label in found.items() if label is not None}


class _Collector:
    """An analysis that publishes nothing. It sees everyone as a newcomer, as the rapid model must."""

    extractors = EXTRACTORS
    aggregates = ()

    def __init__(self) -> None:
        self.looks: defaultdict[str, list[TrainingExample]] = defaultdict(list)
        self.names: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self._match: Performance | None = None
        self._pending: dict[float, list[tuple[int, EvidenceSource, Array, float]]] = {}

    def estimate(self, lobby: MatchSnapshot) -> AnalysisResult:
        self._look(lobby, age_s(lobby) + _PERIOD_S / 2)
        return AnalysisResult()

    def conclude(self, lobby: MatchSnapshot) -> AnalysisResult:
        """Only now is it known whose each stay was, and that the match was no warm-up."""
        self._look(lobby, inf)
        players = {m.session.index: m for m in lobby.members if m.remembered and has_played(m)}
        for member in players.values():
            self.names[lobby.header.game][member.player.id].update(member.session.names)
        self.looks[lobby.header.game] += [
            TrainingExample(players[session].player.id, mark_s, source, features, amount)
            for mark_s, seen in self._pending.items()
            for session, source, features, amount in seen
            if session in players
        ]
        return AnalysisResult()

    def _look(self, lobby: MatchSnapshot, until_s: float) -> None:
        if lobby.features(Performance) is not self._match:
            self._match, self._pending = lobby.features(Performance), {}
        due = [mark_s for mark_s in MARKS_S if mark_s <= until_s and mark_s not in self._pending]
        if due and (members := rated_members(lobby)):
            seen = [
                (member.session.index, source, features, float(amount))
                for source, readings in read(lobby, members, [0.0] * len(members)).sources.items()
                for member, features, amount in zip(members, readings.features, readings.amount, strict=True)
                if amount > 0
            ]
            self._pending.update(dict.fromkeys(due, seen))


class _ResultsAlone(SkillAnalysis):
    """Rates by finishing order and no rapid model, so that no model is fitted to its own opinions."""

    def __init__(self, settings: AnalysisSettings) -> None:
        super().__init__(settings, RapidModel(1, {}))

    def estimate(self, lobby: MatchSnapshot) -> AnalysisResult:
        return AnalysisResult()

    def conclude(self, lobby: MatchSnapshot) -> AnalysisResult:
        return AnalysisResult(rows=super().estimate(lobby).rows)


def collect(
    logs: Sequence[Path],
    settings: AnalysisSettings,
    state_cache: StateCache | None = None,
    progress: Callable[[Reading], None] | None = None,
) -> list[GameExamples]:
    """Of `knowledge` only the erasures are used: whoever was erased teaches nothing."""
    settings = settings.model_copy(update={"period_s": _PERIOD_S, "window_s": 2 * _PERIOD_S})
    collector, fresh = _Collector(), StateCache()
    fresh.tombstones = dict(state_cache.tombstones) if state_cache else {}
    pipeline = Pipeline(settings, fresh, analyses=[collector, _ResultsAlone(settings)])
    for _ in drive(logs, pipeline, progress=progress):
        pass
    return [
        GameExamples(game, looks, collector.names[game], dict(_regulars(fresh, game)))
        for game, looks in sorted(collector.looks.items())
        if looks
    ]


def _regulars(state_cache: StateCache, game: str) -> Iterator[tuple[str, float]]:
    careers: defaultdict[str, RatingState] = defaultdict(RatingState)
    for (aggregate, where), table in sorted(state_cache.tables.items(), key=lambda item: item[0]):
        if aggregate == RATINGS.name and where.rpartition("/")[0] == game:
            for (player, _), showing in table.states.items():
                careers[player] = careers[player].then(showing)
    for player, career in careers.items():
        if is_regular(career.matches, career.results.weight):
            # Without the prior, which would put those who play least in the middle.
            yield player, career.results.values / career.results.weight
