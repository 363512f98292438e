"""`feeding` alerts: one player keeps handing another free kills."""

import numpy as np

from sidecar.analysis.collusion.feeding_odds import expect_kills, log_factors
from sidecar.analysis.collusion.lineup import Lineup
from sidecar.analysis.collusion.opponents import has_hidden_teams
from sidecar.analysis.collusion.priors import known_chances
from sidecar.analysis.collusion.sequential_test import (
    Excess,
    ExcessEvidence,
    Suspicion,
    fold,
    spread,
    threshold,
    worth_keeping,
)
from sidecar.analysis.protocol import AnalysisResult, Finding, MatchSnapshot
from sidecar.analysis.roster import Floats, Roster, pairs_of
from sidecar.features.engagements import HitLog
from sidecar.messages import Player
from sidecar.records import Aggregate

SHARE_OF_FALSE_ALERTS = 0.3
MIN_PLAYERS = 3
"""In a duel, giving kills away cannot be told from losing."""
LIKELY_PACT = 0.5
"""It takes `MIN_PLAYERS` outside such a pact to show what is usual."""
MIN_EXPECTED = 0.05
"""Below this, a pair hardly met as rivals, and the match says nothing of them."""
MIN_SURPLUS = 12
"""Nobody is accused over fewer extra kills than this."""
MIN_RATIO = 1.6
"""Nor over less than this many times the usual, however long it lasts: some match-ups are just bad."""
RIVALRY_RATIO = 1.5
FEWEST_SUSPECTS = 30
"""A small lobby says little of what is usual, so its few pairs do not get a lower bar for being few."""

FED = Aggregate("feeding", Excess, Suspicion, fold)
"""Keyed by the giver and then the taker, and scoped by game."""


def judge_feeding(lobby: MatchSnapshot, false_alerts_per_100_matches: float) -> AnalysisResult:
    outcome, game = AnalysisResult(), lobby.header.game
    blows = lobby.features(HitLog).kills
    if not blows or sum(member.session.fought for member in lobby.members) < MIN_PLAYERS:
        return outcome
    lineup = Lineup(lobby, blows)
    if len(lineup.roster) < MIN_PLAYERS or has_hidden_teams(lobby, lineup.roster):
        return outcome
    pacts = _known_pacts(lobby, lineup.roster)
    if (pacts.max(axis=1) < LIKELY_PACT).sum() < MIN_PLAYERS:
        return outcome
    kills = lineup.counts(1.0 - lineup.friendly)
    expected, shape, expected_back = expect_kills(kills, lineup.rival_shares(), pacts)
    rivals = np.nonzero(expected >= MIN_EXPECTED)
    factors = log_factors(kills[rivals], expected[rivals], shape[rivals]).tolist()
    table = lobby.state_cache.table(FED, game)
    bar = threshold(SHARE_OF_FALSE_ALERTS * false_alerts_per_100_matches)
    size, counts, players = len(kills), kills.astype(int).tolist(), lineup.roster.players
    cells = np.where(lineup.friendly, -1, lineup.attackers * size + lineup.victims)
    for row, column, factor in zip(rivals[0].tolist(), rivals[1].tolist(), factors, strict=True):
        taker, giver = players[row], players[column]
        before = table.get(giver.id, taker.id)
        if not worth_keeping(before, factor) or not {row, column} <= lineup.remembered:
            continue
        times = lineup.times[cells == row * size + column]
        excess = Excess(
            seen=len(times),
            expected=round(expected.item(row, column), 3),
            out_of=sum(own[column] for own in counts),
            log_factor=round(factor, 3),
            stake=1 / max(len(factors), FEWEST_SUSPECTS),
            look_at=spread(times) if lobby.clocked else (),
            returned=counts[column][row],
            expected_returned=round(expected_back.item(row, column), 3),
        )
        outcome.rows.append(FED.row(game, giver.id, taker.id, excess))
        suspicion = fold(before, excess, lobby.header)
        if factor > 0 and suspicion.total >= bar:
            grounds = ExcessEvidence.of(suspicion)
            enough = max(grounds.expected + MIN_SURPLUS, grounds.expected * MIN_RATIO)
            if grounds.seen >= enough and not _goes_both_ways(grounds):
                outcome.findings.append(_finding(giver, taker, grounds))
    return outcome


def _known_pacts(lobby: MatchSnapshot, roster: Roster) -> Floats:
    """Each pair's chance of a pact before this match. The roster is in order of id, like the keys."""
    chances = np.zeros((len(roster), len(roster)))
    chances[pairs_of(len(roster))] = known_chances(lobby, roster)
    return chances + chances.T


def _goes_both_ways(grounds: ExcessEvidence) -> bool:
    """A rivalry can look one-sided in each match, and still show when the matches are taken together."""
    usual = sum(shown.excess.expected_returned for shown in grounds.matches)
    return bool(_returned(grounds) > RIVALRY_RATIO * usual + usual**0.5 + 1)


def _returned(grounds: ExcessEvidence) -> int:
    return sum(shown.excess.returned for shown in grounds.matches)


def _finding(giver: Player, taker: Player, grounds: ExcessEvidence) -> Finding:
    reason = (
        f"{giver.name} died to {taker.name} {grounds.seen} times in {grounds.when()}, out of "
        f"{grounds.out_of} deaths to rivals; going by how both do against everyone else, "
        f"about {max(grounds.expected, 1):.0f} would be usual. "
        f"Kills the other way: {_returned(grounds)}.{grounds.where_to_look()}"
    )
    return Finding("feeding", [giver, taker], grounds.p, reason, grounds.evidence())
