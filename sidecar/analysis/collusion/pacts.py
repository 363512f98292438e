"""Weighs one match's evidence on every pair in it, together with what was known of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from sidecar.analysis.collusion import pact_model
from sidecar.analysis.collusion.aggregates import PAIRS, Meeting, fold
from sidecar.analysis.collusion.cliques import Link, find_cliques, when_closing
from sidecar.analysis.collusion.expectation import expect_fights
from sidecar.analysis.collusion.explain import PactEvidence, grounds_of, moments_of, pact_finding
from sidecar.analysis.collusion.held_fire import HeldFireModel, weigh_restraint
from sidecar.analysis.collusion.opponents import can_be_judged, find_opponents, has_hidden_teams
from sidecar.analysis.collusion.priors import known_chances, priors_of
from sidecar.analysis.protocol import AnalysisResult, MatchSnapshot
from sidecar.analysis.roster import Flags, Floats, Indexes, Roster, pairs_of
from sidecar.features.engagements import Fights
from sidecar.features.sight import Sightings
from sidecar.match.accounts import Member
from sidecar.settings import AnalysisSettings

SHARE_OF_FALSE_ALERTS = 0.5
ALERT_ODDS = 1.0
"""This and the next three were chosen to cost one false alert in 100 matches."""
EARLY_ALERT_ODDS = 4.0
"""In mid-match it takes more, since an alert that has to be retracted has already done its harm."""
SIGHT_ALERT_ODDS = 0.35
EARLY_SIGHT_ALERT_ODDS = 200.0
"""Held fire moves a belief fast, and an honest pair can have a quiet few minutes."""
MIN_PLAYERS = 4
"""Among three, sparing one rival cannot be told from hunting the other."""
MIN_EXPECTED_IN_MATCH = 0.5

_ROUNDS = 2
_DEFAULT_FALSE_ALERTS = AnalysisSettings().false_alerts_per_100_matches


@dataclass(frozen=True, slots=True)
class _Pairs:
    """Every pair of a roster, in step: the lower id is first."""

    first: Indexes
    second: Indexes
    seen: Floats
    expected: Floats
    shape: Floats
    chance: Floats
    restraint: HeldFireModel | None


def judge_pacts(
    lobby: MatchSnapshot, *, final: bool, false_alerts: float = _DEFAULT_FALSE_ALERTS
) -> AnalysisResult:
    """Only opponents are judged, and only against their other opponents. `false_alerts` is the setting."""
    outcome = AnalysisResult()
    members = _attackers(lobby)
    roster = Roster(members)
    if len(roster) < MIN_PLAYERS:
        return outcome
    if not final and not _within_reach(lobby, roster, false_alerts):
        return outcome
    opposed = find_opponents(lobby, roster)
    lasting = {member.player.id for member in members if member.remembered}
    remembered = np.array([player.id in lasting for player in roster.players])
    judged = can_be_judged(opposed) & remembered & remembered[:, None]
    if not judged.any():
        return outcome
    pairs = _weigh(lobby, roster, opposed)
    threshold = _threshold(false_alerts, final=final, by_sight=pairs.restraint is not None)
    by_count = _threshold(false_alerts, final=final, by_sight=False)
    met = judged[pairs.first, pairs.second] & (pairs.expected >= MIN_EXPECTED_IN_MATCH)
    if not (met & (final | (pairs.chance >= threshold))).any() or has_hidden_teams(lobby, roster):
        return outcome

    table = lobby.state_cache.table(PAIRS, lobby.header.game)
    suspected = when_closing(pairs.chance) >= threshold
    chosen = (met if final else met & suspected).nonzero()[0]
    suspects: dict[Link, PactEvidence] = {}
    for at, (link, meeting) in zip(chosen.tolist(), _meetings(lobby, roster, pairs, chosen), strict=True):
        one, other = roster.players[link[0]], roster.players[link[1]]
        outcome.rows.append(PAIRS.row(lobby.header.game, one.id, other.id, meeting))
        if suspected[at]:
            chance = float(pairs.chance[at])
            history = fold(table.get(one.id, other.id), meeting, lobby.header)
            grounds = grounds_of((one, other), chance, history.latest)
            # The bar for held fire is lower, and does not serve a case that rests on missing fights.
            if grounds and (grounds.by_sight or pairs.restraint is None or chance >= by_count):
                suspects[link] = grounds
    for group, p in find_cliques({link: grounds.p for link, grounds in suspects.items()}, threshold):
        players = [roster.players[place] for place in group]
        outcome.findings.append(pact_finding(players, p, [suspects[link] for link in combinations(group, 2)]))
    return outcome


def expected_fights(lobby: MatchSnapshot) -> dict[tuple[str, str], float]:
    """What pacts are judged against, by the ids of two opponents who have both attacked someone."""
    roster = Roster(_attackers(lobby))
    if len(roster) < 2:
        return {}
    opposed = find_opponents(lobby, roster)
    pairs, players = _weigh(lobby, roster, opposed), roster.players
    return {
        (players[one].id, players[other].id): expected
        for one, other, expected in zip(pairs.first, pairs.second, pairs.expected.tolist(), strict=True)
        if opposed[one, other]
    }


def _attackers(lobby: MatchSnapshot) -> list[Member]:
    attackers = {attacker for attacker, _ in lobby.features(Fights).engagements}
    return sorted((m for m in lobby.members if m.session.index in attackers), key=lambda m: m.player.id)


def _threshold(false_alerts: float, *, final: bool, by_sight: bool) -> float:
    """An honest pair reaches given odds about in inverse proportion to them."""
    if by_sight:
        odds = SIGHT_ALERT_ODDS if final else EARLY_SIGHT_ALERT_ODDS
    else:
        odds = ALERT_ODDS if final else EARLY_ALERT_ODDS
    return odds / (odds + SHARE_OF_FALSE_ALERTS * false_alerts)


def _within_reach(lobby: MatchSnapshot, roster: Roster, false_alerts: float) -> bool:
    """Whether any pair could reach an alert in mid-match. On fights alone, that takes earlier matches."""
    if lobby.features(Sightings).latest:
        return True
    chance = max(pact_model.prior_chance(len(roster)), *known_chances(lobby, roster))
    at_most = chance * pact_model.MOST_FROM_FIGHTS / (1 + chance * (pact_model.MOST_FROM_FIGHTS - 1))
    return at_most >= _threshold(false_alerts, final=False, by_sight=False)


def _meetings(
    lobby: MatchSnapshot, roster: Roster, pairs: _Pairs, chosen: Indexes
) -> Iterator[tuple[Link, Meeting]]:
    links = list(zip(pairs.first[chosen].tolist(), pairs.second[chosen].tolist(), strict=True))
    sights = pairs.restraint.of_pairs(chosen.tolist()) if pairs.restraint else [None] * len(links)
    unseen = [link for link, sight in zip(links, sights, strict=True) if not (sight and sight.look_at)]
    clashes = lobby.features(Sightings).encounters.clashes if lobby.clocked else ()
    moments = iter(moments_of(clashes, roster, unseen))
    counts = (values[chosen].tolist() for values in (pairs.seen, pairs.expected, pairs.shape))
    size = len(roster)
    for link, sight, seen, expected, shape in zip(links, sights, *counts, strict=True):
        look_at = (sight and sight.look_at) or next(moments)
        yield link, Meeting(int(seen), round(expected, 3), round(shape, 3), size, sight, look_at)


def _weigh(lobby: MatchSnapshot, roster: Roster, opposed: Flags) -> _Pairs:
    """A likely pact is left out of everyone's rates, so that it does not make the bystanders look guilty."""
    fights, size = lobby.features(Fights), len(roster)
    opened = roster.matrix(fights.openings) * opposed
    shares = roster.fair_shares(fights.opened_at, lobby.started, lobby.now)
    priors = priors_of(lobby, roster)
    upper, before = pairs_of(size), priors.beliefs

    restraint = weigh_restraint(lobby.features(Sightings).latest, roster, opposed) if lobby.clocked else None
    by_sight = restraint.log_factors if restraint else None
    seen, chance = (opened + opened.T)[upper], priors.chances
    trust = np.zeros((size, size))
    for _ in range(_ROUNDS):
        trust[upper] = trust.T[upper] = 1 - chance
        expected, shape = (values[upper] for values in expect_fights(opened, shares, trust * opposed))
        owed = pact_model.owed(expected, teams=lobby.header.has_teams)
        chance = pact_model.pact_chance(pact_model.updated(before, seen, owed, shape, by_sight))
    return _Pairs(*upper, seen, expected, shape, chance, restraint)
