"""Weighs one match's evidence on every pair in it, together with what was known of them."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from sidecar.analysis.collusion import belief
from sidecar.analysis.collusion.cliques import Link, find_cliques, when_closing
from sidecar.analysis.collusion.expectation import expect_fights
from sidecar.analysis.collusion.ledger import PAIRS, Meeting, PairHistory, fold
from sidecar.analysis.collusion.moments import Moments
from sidecar.analysis.collusion.opponents import can_be_judged, find_opponents, has_hidden_teams
from sidecar.analysis.collusion.report import Grounds, grounds_of, pact_finding
from sidecar.analysis.collusion.restraint import Restraint, weigh_restraint
from sidecar.analysis.collusion.roster import Flags, Floats, Roster
from sidecar.analysis.protocol import Lobby, Outcome
from sidecar.features.fights import Fights
from sidecar.features.sight import Sightings
from sidecar.play.members import Member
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

    first: list[int]
    second: list[int]
    seen: Floats
    expected: Floats
    shape: Floats
    chance: Floats
    restraint: Restraint | None


def judge_pacts(lobby: Lobby, *, final: bool, false_alerts: float = _DEFAULT_FALSE_ALERTS) -> Outcome:
    """Only opponents are judged, and only against their other opponents. `false_alerts` is the setting."""
    outcome = Outcome()
    members = _attackers(lobby)
    roster = Roster(members)
    if len(roster) < MIN_PLAYERS:
        return outcome
    opposed = find_opponents(lobby, roster)
    lasting = {member.player.id for member in members if member.remembered}
    remembered = [player.id in lasting for player in roster.players]
    judged = can_be_judged(opposed) & np.outer(remembered, remembered)
    if not judged.any():
        return outcome
    pairs = _weigh(lobby, roster, opposed)
    threshold = _threshold(false_alerts, final=final, by_sight=pairs.restraint is not None)
    by_count = _threshold(false_alerts, final=final, by_sight=False)
    met = judged[pairs.first, pairs.second] & (pairs.expected >= MIN_EXPECTED_IN_MATCH)
    if not (met & (final | (pairs.chance >= threshold))).any() or has_hidden_teams(lobby, roster):
        return outcome

    book = lobby.knowledge.book(PAIRS, lobby.header.game)
    moments = Moments(lobby.features(Sightings).encounters.clashes if lobby.clocked else (), roster)
    suspects: dict[Link, Grounds] = {}
    for at in np.flatnonzero(met).tolist():
        link, chance = (pairs.first[at], pairs.second[at]), float(pairs.chance[at])
        suspect = when_closing(chance) >= threshold
        if not (suspect or final):
            continue
        one, other = (roster.players[place] for place in link)
        meeting = _meeting(pairs, at, moments, len(roster))
        outcome.rows.append(PAIRS.row(lobby.header.game, one.id, other.id, meeting))
        if suspect:
            history = fold(book.get(one.id, other.id), meeting, lobby.header)
            grounds = grounds_of((one, other), chance, history.latest)
            # The bar for held fire is lower, and does not serve a case that rests on missing fights.
            if grounds and (grounds.by_sight or pairs.restraint is None or chance >= by_count):
                suspects[link] = grounds
    for group, p in find_cliques({link: grounds.p for link, grounds in suspects.items()}, threshold):
        players = [roster.players[place] for place in group]
        outcome.findings.append(pact_finding(players, p, [suspects[link] for link in combinations(group, 2)]))
    return outcome


def expected_fights(lobby: Lobby) -> dict[tuple[str, str], float]:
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


def _attackers(lobby: Lobby) -> list[Member]:
    attackers = {attacker for attacker, _ in lobby.features(Fights).engagements.total}
    return sorted((m for m in lobby.members if m.stay.index in attackers), key=lambda m: m.player.id)


def _threshold(false_alerts: float, *, final: bool, by_sight: bool) -> float:
    """An honest pair reaches given odds about in inverse proportion to them."""
    if by_sight:
        odds = SIGHT_ALERT_ODDS if final else EARLY_SIGHT_ALERT_ODDS
    else:
        odds = ALERT_ODDS if final else EARLY_ALERT_ODDS
    return odds / (odds + SHARE_OF_FALSE_ALERTS * false_alerts)


def _meeting(pairs: _Pairs, at: int, moments: Moments, players: int) -> Meeting:
    expected, shape = round(float(pairs.expected[at]), 3), round(float(pairs.shape[at]), 3)
    sight = pairs.restraint.of_pair(at) if pairs.restraint else None
    look_at = (sight and sight.look_at) or moments.of_pair(pairs.first[at], pairs.second[at])
    return Meeting(int(pairs.seen[at]), expected, shape, players, sight, look_at)


def _weigh(lobby: Lobby, roster: Roster, opposed: Flags) -> _Pairs:
    """A likely pact is left out of everyone's rates, so that it does not make the bystanders look guilty."""
    fights, size = lobby.features(Fights), len(roster)
    opened = roster.matrix(fights.openings.total) * opposed
    shares = roster.fair_shares(fights.opened_at, lobby.started, lobby.now)
    upper = np.nonzero(np.arange(size)[:, None] < np.arange(size))
    first, second = upper[0].tolist(), upper[1].tolist()
    book, ids = lobby.knowledge.book(PAIRS, lobby.header.game), [player.id for player in roster.players]
    histories = [book.get(ids[one], ids[other]) for one, other in zip(first, second, strict=True)]
    before = _beliefs(histories, lobby.header.date, size)

    restraint = weigh_restraint(lobby.features(Sightings).latest, roster, opposed) if lobby.clocked else None
    by_sight = restraint.log_factors if restraint else None
    seen, chance = (opened + opened.T)[upper], belief.pact_chance(before)
    trust = np.zeros((size, size))
    for _ in range(_ROUNDS):
        trust[upper] = trust.T[upper] = 1 - chance
        expected, shape = (values[upper] for values in expect_fights(opened, shares, trust * opposed))
        owed = belief.owed(expected, teams=lobby.header.has_teams)
        chance = belief.pact_chance(belief.updated(before, seen, owed, shape, by_sight))
    return _Pairs(first, second, seen, expected, shape, chance, restraint)


def _beliefs(histories: list[PairHistory | None], date: float, players: int) -> Floats:
    beliefs = np.tile(belief.prior(players), (len(histories), 1))
    if known := {at: history for at, history in enumerate(histories) if history is not None}:
        stored = np.array([history.belief for history in known.values()])
        ages = date - np.array([history.date for history in known.values()])
        beliefs[list(known)] = belief.faded(stored, ages, players)
    return beliefs
