"""Weighs one match's evidence on every pair in it, together with what was known of them."""

from dataclasses import dataclass

import numpy as np

from sidecar.analysis.collusion import belief
from sidecar.analysis.collusion.expectation import expect_fights
from sidecar.analysis.collusion.ledger import PAIRS, Meeting, PairHistory, fold
from sidecar.analysis.collusion.report import pact_finding
from sidecar.analysis.collusion.restraint import Restraint, weigh_restraint
from sidecar.analysis.collusion.roster import Floats, Roster
from sidecar.analysis.collusion.sides import is_team_game
from sidecar.analysis.protocol import Lobby, Outcome
from sidecar.features.fights import Fights
from sidecar.features.sight import Sightings

ALERT_CHANCE = 0.5
EARLY_ALERT_CHANCE = 0.8
"""In mid-match it takes more, since an alert that has to be retracted has already done its harm."""
SIGHT_ALERT_CHANCE = 0.7
EARLY_SIGHT_ALERT_CHANCE = 0.995
"""Held fire moves a belief fast, and an honest pair can have a quiet few minutes."""
MIN_PLAYERS = 4
"""Among three, sparing one rival cannot be told from hunting the other."""
MIN_EXPECTED_IN_MATCH = 0.5

_ROUNDS = 2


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


def judge_pacts(lobby: Lobby, *, final: bool) -> Outcome:
    """Team games teach nothing: team-mates spare each other, and roles keep some opponents apart."""
    outcome = Outcome()
    if lobby.header.has_teams:
        return outcome
    fights = lobby.features(Fights)
    attackers = {attacker for attacker, _ in fights.engagements.total}
    members = sorted((m for m in lobby.members if m.stay.index in attackers), key=lambda m: m.player.id)
    roster = Roster(members)
    if len(roster) < MIN_PLAYERS:
        return outcome
    pairs = _weigh(lobby, roster)
    if pairs.restraint:
        suspect = pairs.chance >= (SIGHT_ALERT_CHANCE if final else EARLY_SIGHT_ALERT_CHANCE)
    else:
        suspect = pairs.chance >= (ALERT_CHANCE if final else EARLY_ALERT_CHANCE)
    wanted = np.flatnonzero((pairs.expected >= MIN_EXPECTED_IN_MATCH) & (suspect | final))
    if not len(wanted) or _has_hidden_teams(lobby, roster):
        return outcome

    remembered = {member.player.id for member in members if member.remembered}
    book = lobby.knowledge.book(PAIRS, lobby.header.game)
    for at in wanted.tolist():
        one, other = roster.players[pairs.first[at]], roster.players[pairs.second[at]]
        if one.id not in remembered or other.id not in remembered:
            continue
        expected, shape = round(float(pairs.expected[at]), 3), round(float(pairs.shape[at]), 3)
        sight = pairs.restraint.of_pair(at) if pairs.restraint else None
        meeting = Meeting(int(pairs.seen[at]), expected, shape, len(roster), sight)
        outcome.rows.append(PAIRS.row(lobby.header.game, one.id, other.id, meeting))
        if suspect[at]:
            history = fold(book.get(one.id, other.id), meeting, lobby.header)
            if finding := pact_finding([one, other], float(pairs.chance[at]), history.latest):
                outcome.findings.append(finding)
    return outcome


def _weigh(lobby: Lobby, roster: Roster) -> _Pairs:
    """A likely pact is left out of everyone's rates, so that it does not make the bystanders look guilty."""
    fights, size = lobby.features(Fights), len(roster)
    opened = roster.matrix(fights.openings.total)
    shares = roster.fair_shares(fights.opened_at, lobby.started, lobby.now)
    upper = np.nonzero(np.arange(size)[:, None] < np.arange(size))
    first, second = upper[0].tolist(), upper[1].tolist()
    book, ids = lobby.knowledge.book(PAIRS, lobby.header.game), [player.id for player in roster.players]
    histories = [book.get(ids[one], ids[other]) for one, other in zip(first, second, strict=True)]
    before = _beliefs(histories, lobby.header.date, size)

    restraint = weigh_restraint(lobby.features(Sightings).latest, roster) if lobby.clocked else None
    by_sight = restraint.log_factors if restraint else None
    seen, chance = (opened + opened.T)[upper], belief.pact_chance(before)
    trust = np.zeros((size, size))
    for _ in range(_ROUNDS):
        trust[upper] = trust.T[upper] = 1 - chance
        expected, shape = (values[upper] for values in expect_fights(opened, shares, trust))
        chance = belief.pact_chance(belief.updated(before, seen, expected, shape, by_sight))
    return _Pairs(first, second, seen, expected, shape, chance, restraint)


def _beliefs(histories: list[PairHistory | None], date: float, players: int) -> Floats:
    beliefs = np.tile(belief.prior(players), (len(histories), 1))
    if known := {at: history for at, history in enumerate(histories) if history is not None}:
        stored = np.array([history.belief for history in known.values()])
        ages = date - np.array([history.date for history in known.values()])
        beliefs[list(known)] = belief.faded(stored, ages, players)
    return beliefs


def _has_hidden_teams(lobby: Lobby, roster: Roster) -> bool:
    """A mod can have teams under a mode that says it has none."""
    engagements = roster.matrix(lobby.features(Fights).engagements.total)
    return is_team_game(engagements + engagements.T, roster.together_s(lobby.started, lobby.now))
