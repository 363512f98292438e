"""Swaps two regulars' accounts in a real log, and sees whether `account-sharing` notices."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sidecar.lab.recorded import Person, RecordedMatch, branched, play_again
from sidecar.pipeline import Step
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache

WITHIN_MATCHES = 3
_REGULAR_MATCHES = 8
_HORIZON = 15
"""Both must play three of the next so many matches."""
_SAME_ALERT_MATCHES = 10
"""An account that is flagged again after this many quiet matches counts as another false alert."""
SETTINGS = AnalysisSettings(enabled=["identity"])


@dataclass(slots=True)
class SharingResult:
    """`swapped`, `named` and `borrowed` have an entry for each account that changed hands."""

    matches: int = 0
    false_alerts: int = 0
    swapped: list[bool] = field(default_factory=list)
    named: list[bool] = field(default_factory=list)
    """Of the swapped accounts that were caught, whether the first alert named the right person."""
    borrowed: list[bool] = field(default_factory=list)
    """Only one account changed hands: its owner stayed away, and so did the borrower's own account."""


def measure_sharing(matches: Sequence[RecordedMatch], swaps: int, seed: int = 0) -> SharingResult:
    """Plays the log untouched, and at about `swaps` points branches off with only the past known."""
    dice, state_cache, result = random.Random(seed), StateCache(), SharingResult()
    played: Counter[str] = Counter()
    last_flagged: dict[str, int] = {}
    every = max(1, round(len(matches) / swaps))
    for at, (match, steps) in enumerate(play_again(matches, SETTINGS, state_cache)):
        result.matches += 1
        for player in _flagged(steps):
            result.false_alerts += (
                player not in last_flagged or at - last_flagged[player] > _SAME_ALERT_MATCHES
            )
            last_flagged[player] = at
        played.update(_fighters(match).keys())
        future = matches[at + 1 :][:_HORIZON]
        coming = Counter(player for later in future for player in _fighters(later))
        regulars = sorted(
            p for p, n in coming.items() if n >= WITHIN_MATCHES and played[p] >= _REGULAR_MATCHES
        )
        if at % every or len(regulars) < 2:
            continue
        people = {player: person for later in future for player, person in _fighters(later).items()}
        one, other = (people[player] for player in dice.sample(regulars, 2))
        caught = _branch(state_cache, future, {one.id: other, other.id: one}, [one.id, other.id])
        result.swapped += [one.id in caught, other.id in caught]
        result.named += [
            whom == (other.id if player == one.id else one.id) for player, whom in caught.items()
        ]
        caught = _branch(state_cache, future, {one.id: other, other.id: other.disguised("away")}, [other.id])
        result.borrowed.append(other.id in caught)
    return result


def _branch(
    known: StateCache, future: Sequence[RecordedMatch], wears: Mapping[str, Person], accounts: Sequence[str]
) -> dict[str, str | None]:
    """Whom each of `accounts` is said to resemble, if it is flagged in its first matches in other hands."""
    state_cache, caught = branched(known), dict[str, str | None]()
    left = dict.fromkeys(accounts, WITHIN_MATCHES)
    altered = (
        replace(match, people=tuple(_dressed(p, wears.get(p.id)) for p in match.people)) for match in future
    )
    for match, steps in play_again(altered, SETTINGS, state_cache):
        flagged = _flagged(steps)
        for account in [player for player in _fighters(match) if player in left]:
            left[account] -= 1
            if account in flagged:
                caught[account] = flagged[account]
            if account in flagged or not left[account]:
                del left[account]
        if not left:
            break
    return caught


def _dressed(person: Person, worn: Person | None) -> Person:
    return replace(person, id=worn.id, name=worn.name, account=worn.account) if worn else person


def _fighters(match: RecordedMatch) -> dict[str, Person]:
    return {p.id: p for p in match.people if p.remembered and not p.bot and p.kills + p.deaths}


def _flagged(steps: Sequence[Step]) -> dict[str, str | None]:
    alerts = (case.alert for step in steps for case in step.cases if case.alert.kind == "account-sharing")
    return {alert.players[0].id: (alert.evidence["resembles"] or {}).get("id") for alert in alerts}
