"""Learns the earlier matches, brings everyone back in disguise, and notes whom each method takes them for."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from math import inf
from typing import Self

from sidecar.lab.baselines.identity import BOTS, Life, PaperClassifier, label, lives
from sidecar.lab.identity.alerts import (
    MATCHES_IN_A_ROW,
    HandoverResult,
    LinkResult,
    SharingResult,
    disguises,
    final,
    identities,
    measure_handovers,
    measure_links,
    measure_sharing,
    played_s,
    players_of,
)
from sidecar.lab.identity.evaders import Newcomer, stage_evaders
from sidecar.lab.identity.scores import Trial
from sidecar.lab.recorded import Person, RecordedMatch, branched, play_again, seconds
from sidecar.messages import Identity
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache, tombstone

LEARNED_SHARE = 0.7
REGULAR_MATCHES = 3
MIN_REGULARS = 4
SECONDS = (30.0, 60.0, 120.0, 300.0)
_NAME_LENGTH = 20


@dataclass(slots=True)
class IdentityEvaluation:
    game: str
    learned: int
    tried: int
    known: int = 0
    regulars: int = 0
    names: dict[str, str] = field(default_factory=dict)
    after_s: dict[float, list[Trial]] = field(default_factory=lambda: {s: [] for s in SECONDS})
    one_match: list[Trial] = field(default_factory=list)
    in_a_row: list[Trial] = field(default_factory=list)
    among_strangers: list[Trial] = field(default_factory=list)
    """Whole matches, with each half of the regulars in turn never learned."""
    lives: list[tuple[str, str]] = field(default_factory=list)
    """The class of each life of a regular or a bot, and the paper's guess."""
    links: LinkResult = field(default_factory=LinkResult)
    evaders: list[Newcomer] = field(default_factory=list)
    """The only trials that go by more than behaviour."""
    handovers: HandoverResult = field(default_factory=HandoverResult)
    sharing: SharingResult = field(default_factory=SharingResult)

    def name(self, player: str) -> str:
        return self.names.get(player, player)[:_NAME_LENGTH]

    def cleaned(self, clean: Callable[[str], str]) -> Self:
        """With `clean` applied to all text that came from the log."""
        names = {player: clean(name) for player, name in self.names.items()}
        return replace(self, game=clean(self.game), names=names)

    def by_evidence(self) -> dict[str, list[Trial]]:
        timed = {f"{after_s:.0f} s": trials for after_s, trials in self.after_s.items()}
        return timed | {"1 match": self.one_match, f"{MATCHES_IN_A_ROW} matches": self.in_a_row}


def evaluate(matches: Sequence[RecordedMatch], settings: AnalysisSettings) -> Iterator[IdentityEvaluation]:
    """One for each game, since nobody is recognised across games. `matches` are oldest first."""
    settings = settings.model_copy(update={"enabled": ("identity",)})
    for game in dict.fromkeys(match.header.game for match in matches):
        own = [match for match in matches if match.header.game == game]
        found = _Experiment(own, settings.model_copy(update={"behaviour_only": True})).run()
        yield replace(found, evaders=stage_evaders(own, settings))


@dataclass(frozen=True, slots=True)
class _Methods:
    """Both, having learned the same people from the same matches."""

    known: frozenset[str]
    ours: StateCache
    paper: PaperClassifier

    def trial(self, person: Person, said: Identity | None, own: Sequence[Life], observed_s: float) -> Trial:
        ours = {candidate.id: candidate.p for candidate in said.candidates} if said else {}
        truth = person.id if person.id in self.known else None
        return Trial(truth, len(self.known), observed_s, (ours, self.paper.pooled(own)))


class _Experiment:
    def __init__(self, matches: Sequence[RecordedMatch], settings: AnalysisSettings) -> None:
        cut = int(len(matches) * LEARNED_SHARE)
        self._past, self._future, self._settings = matches[:cut], matches[cut:], settings
        self._label = partial(label, bots_apart=settings.include_bots)
        self._played = Counter(person.id for match in self._past for _, person in players_of(match))
        self._regulars = [player for player, n in self._played.most_common() if n >= REGULAR_MATCHES]
        self._lives = {match.header.key: lives(match) for match in matches}
        self._found = IdentityEvaluation(matches[0].header.game, cut, len(self._future), len(self._played))

    def run(self) -> IdentityEvaluation:
        found = self._found
        found.regulars = len(self._regulars)
        found.names = {person.id: person.name for match in self._past for person in match.people}
        if found.regulars >= MIN_REGULARS:
            methods = self._learn(without=())
            self._name_lives(methods.paper)
            found.one_match += self._whole_matches(methods)
            for match in self._future:
                if match.clocked:
                    self._opening(match, methods)
            found.in_a_row += self._keep_returning(methods)
            staging = self._future, self._settings, methods.ours, self._regulars
            found.links = measure_links(*staging)
            found.handovers = measure_handovers(*staging)
            found.sharing = measure_sharing([*self._past, *self._future], self._settings)
            for half in (self._regulars[::2], self._regulars[1::2]):
                found.among_strangers += self._whole_matches(self._learn(without=half))
        return found

    def _learn(self, without: Collection[str]) -> _Methods:
        state_cache = StateCache()
        state_cache.tombstones.update({tombstone(player): inf for player in without})
        for _ in play_again(self._past, self._settings, state_cache):
            pass
        labelled = (pair for match in self._past for pair in self._labelled(match) if pair[0] not in without)
        return _Methods(frozenset(self._played).difference(without), state_cache, PaperClassifier(labelled))

    def _labelled(self, match: RecordedMatch) -> list[tuple[str, Life]]:
        named = ((self._label(match.people[life.slot]), life) for life in self._lives[match.header.key])
        return [(name, life) for name, life in named if name]

    def _own(self, match: RecordedMatch, slot: int) -> list[Life]:
        return [life for life in self._lives[match.header.key] if life.slot == slot]

    def _name_lives(self, paper: PaperClassifier) -> None:
        scored = {*self._regulars, BOTS}.intersection(paper.classes)
        tried = [pair for match in self._future for pair in self._labelled(match) if pair[0] in scored]
        guesses = paper.name_each([life for _, life in tried])
        self._found.lives = [(name, guess) for (name, _), guess in zip(tried, guesses, strict=True)]

    def _whole_matches(self, methods: _Methods) -> Iterator[Trial]:
        for match in self._future:
            said = self._play(match.disguised("once"), methods)
            for slot, person in players_of(match):
                if person.id in self._regulars:
                    yield methods.trial(person, final(said[slot]), self._own(match, slot), played_s(person))

    def _opening(self, match: RecordedMatch, methods: _Methods) -> None:
        """Both methods see the match up to the last tick within each span."""
        period_s = self._settings.period_s
        ticks = {
            (slot, after_s): moment // period_s * period_s
            for slot, person in players_of(match)
            for after_s in SECONDS
            if person.id in self._regulars and (moment := _when_observed(match, slot, after_s)) is not None
        }
        if not ticks:
            return
        opening = match.until(max(ticks.values()) + period_s)
        said = self._play(opening.disguised("once"), methods, periodic=True)
        lives_until = cache(partial(lives, match))
        for (slot, after_s), tick in ticks.items():
            own = [life for life in lives_until(tick) if life.slot == slot]
            trial = methods.trial(match.people[slot], _standing(said[slot], tick), own, after_s)
            self._found.after_s[after_s].append(trial)

    def _keep_returning(self, methods: _Methods) -> Iterator[Trial]:
        for disguise in disguises(self._future, self._settings, branched(methods.ours)):
            if disguise.person in self._regulars:
                own = [life for match, slot in disguise.played for life in self._own(match, slot)]
                people = [match.people[slot] for match, slot in disguise.played]
                yield methods.trial(people[0], disguise.guess, own, sum(map(played_s, people)))

    def _play(
        self, match: RecordedMatch, methods: _Methods, *, periodic: bool = False
    ) -> defaultdict[int | None, list[Identity]]:
        [(_, steps)] = play_again(
            [match], self._settings, methods.ours, periodic=periodic, learn=False, enroll=False
        )
        return identities(match, steps)


def _standing(said: Sequence[Identity], moment: float) -> Identity | None:
    """An estimate is published only when it changes, so the last one holds."""
    return next((identity for identity in reversed(said) if identity.t <= moment), None)


def _when_observed(match: RecordedMatch, slot: int, wanted_s: float) -> float | None:
    """Play is counted from their first fight, since many logs show nothing of a player before it."""
    first = next((seconds(event) for *parties, event in match.fights() if slot in parties), inf)
    for began, end in match.people[slot].intervals:
        start = max(began, first)
        if end - start >= wanted_s:
            return start + wanted_s
        wanted_s -= max(end - start, 0.0)
    return None
