"""Chooses the thresholds of links on some communities, and tries them on another."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import NamedTuple, Self

from sidecar.analysis.identity.address import AddressView
from sidecar.analysis.identity.params import IdentityParams
from sidecar.lab.identity.alerts import disguises, players_of
from sidecar.lab.identity.evaders import NAMESAKE, STRANGER, Newcomer
from sidecar.lab.identity.evaluation import LEARNED_SHARE, REGULAR_MATCHES
from sidecar.lab.identity.guesses import Guesses
from sidecar.lab.recorded import branched, play_again, read_matches
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache

STRANGERS_LINKED = 0.025
_THRESHOLDS = [step / 100 for step in range(50, 101)]
_FOLDS = 4


class LinkTrial(NamedTuple):
    """A new account, since one alert in its first matches is enough to catch or to accuse."""

    stranger: bool
    p: float
    """The highest chance of a first candidate: of any for a stranger, and otherwise of the right one."""

    @classmethod
    def of(cls, firsts: Iterable[tuple[float, bool]], *, stranger: bool) -> Self:
        return cls(stranger, max((p for p, right in firsts if right or stranger), default=0.0))


def alias_trials(log: Path, settings: AnalysisSettings, people: Mapping[str, str]) -> Iterator[LinkTrial]:
    """Everyone returns in disguise and shows no settings. Each quarter of the regulars in turn is unknown."""
    matches = [
        replace(match, people=tuple(replace(person, client=None) for person in match.people))
        for match in read_matches([log], settings)
    ]
    cut, learned = int(len(matches) * LEARNED_SHARE), StateCache()
    person_of = {p.id: people.get(p.name, p.name) for match in matches for p in match.people}
    past = play_again(matches[:cut], settings, learned)
    played = Counter(person_of[p.id] for match, _ in past for _, p in players_of(match))
    regulars = [person for person, count in played.most_common() if count >= REGULAR_MATCHES]
    for strangers in (regulars[fold::_FOLDS] for fold in range(_FOLDS)):
        forgotten = (account for account, person in person_of.items() if person in strangers)
        for worn in disguises(matches[cut:], settings, reduce(branched, forgotten, branched(learned))):
            if (person := person_of[worn.person]) in regulars:
                best = (guess.candidates[0] for guess in worn.guesses if guess and guess.candidates)
                firsts = ((each.p, person_of.get(each.id) == person) for each in best)
                yield LinkTrial.of(firsts, stranger=person in strangers)


def watchlist_trials(newcomers: Sequence[Newcomer], params: IdentityParams) -> Iterator[LinkTrial]:
    """Without addresses. A stranger counts as linked whether or not their first candidate is banned."""
    for each in newcomers:
        if each.guesses and each.disguise != NAMESAKE:
            guesses = Guesses.of(each.guesses)
            p, right = guesses.only(guesses.scores.by_view.keys() - {AddressView.name}).first(params)
            yield LinkTrial.of(
                zip(p.tolist(), right.tolist(), strict=True), stranger=each.disguise == STRANGER
            )


def linked(trials: Iterable[LinkTrial], threshold: float, *, strangers: bool) -> tuple[int, int]:
    """How many of the strangers, or of the others, are linked, and of how many."""
    reached = [trial.p >= threshold for trial in trials if trial.stranger == strangers]
    return sum(reached), len(reached)


def lowest_threshold(communities: Iterable[Sequence[LinkTrial]]) -> float:
    """The lowest at which no more than `STRANGERS_LINKED` of all their strangers are linked."""
    trials = [trial for community in communities for trial in community]
    counts = ((each, *linked(trials, each, strangers=True)) for each in _THRESHOLDS)
    return next((each for each, wrong, of in counts if wrong <= STRANGERS_LINKED * of), 1.0)


def left_out(communities: Mapping[str, Sequence[LinkTrial]]) -> Iterator[str]:
    """A line for each community, at the threshold that the others choose."""
    for name, own in communities.items():
        threshold = lowest_threshold(each for other, each in communities.items() if other != name)
        caught, regulars = linked(own, threshold, strangers=False)
        accused, strangers = linked(own, threshold, strangers=True)
        yield (
            f"  {name}: the others choose {threshold:.2f}, which catches {caught} of {regulars} "
            f"and links {accused} of {strangers} strangers"
        )
    yield f"  all together choose {lowest_threshold(communities.values()):.2f}"
