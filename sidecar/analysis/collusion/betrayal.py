"""`team-betrayal` alerts: a player whose fire says that they play for the other side."""

from math import exp, lgamma, log

import numpy as np

from sidecar.analysis.collusion.lineup import Lineup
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
from sidecar.analysis.roster import Floats
from sidecar.features.engagements import HitLog
from sidecar.messages import Player
from sidecar.records import Aggregate

SHARE_OF_FALSE_ALERTS = 0.2
USUAL_CARELESSNESS = 0.1
"""Fire on team-mates, as a share of what shooting blindly would give, until the match shows its own."""
USUAL_WEIGHT = 5.0
MEANINGLESS_TEAMS = 0.5
"""If the others are this careless, the declared teams are not the real ones."""
HONEST_WEIGHT = 8.0
"""The weight, in fights, of a beta prior about the lobby's share. It is low because people differ."""
TRAITOR = (4.0, 2.0)
"""A beta prior on the share of a traitor's fights that are with team-mates."""
MATCHES_OFF = 0.1
MOST_FROM_A_MATCH = log(1e5)
MIN_SURPLUS = 8
"""Nobody is accused over fewer extra attacks on team-mates than this."""

BETRAYED = Aggregate("team-betrayal", Excess, Suspicion, fold)
"""Keyed by the player, and scoped by game."""


def judge_betrayal(lobby: MatchSnapshot, false_alerts_per_100_matches: float) -> AnalysisResult:
    outcome, game = AnalysisResult(), lobby.header.game
    if not lobby.header.has_teams or not (blows := lobby.features(HitLog).attacks):
        return outcome
    lineup = Lineup(lobby, blows)
    blind = (lineup.mates.sum(axis=0) - 1) / np.maximum(lineup.playing.sum(axis=0) - 1, 1)
    had_a_choice = (blind > 0) & (blind < 1)
    friendly = had_a_choice & lineup.friendly
    begun = np.bincount(lineup.attackers[had_a_choice]).tolist()
    suspects = [place for place, fights in enumerate(begun) if fights]
    own_friendly, others_friendly = _own_and_others(lineup, friendly.astype(float))
    own_blind, others_blind = _own_and_others(lineup, blind * had_a_choice)
    table = lobby.state_cache.table(BETRAYED, game)
    bar = threshold(SHARE_OF_FALSE_ALERTS * false_alerts_per_100_matches)
    for place in suspects:
        careless = (others_friendly[place] + USUAL_WEIGHT * USUAL_CARELESSNESS) / (
            others_blind[place] + USUAL_WEIGHT
        )
        if careless >= MEANINGLESS_TEAMS or place not in lineup.remembered:
            continue
        seen, fights = round(own_friendly[place]), begun[place]
        expected = careless * own_blind[place]
        factor = _log_factor(seen, fights, expected / fights)
        player = lineup.roster.players[place]
        before = table.get(player.id)
        if not worth_keeping(before, factor):
            continue
        look_at = spread(lineup.times[friendly & (lineup.attackers == place)]) if lobby.clocked else ()
        excess = Excess(seen, round(expected, 3), fights, round(factor, 3), 1 / len(suspects), look_at)
        outcome.rows.append(BETRAYED.row(game, player.id, "", excess))
        suspicion = fold(before, excess, lobby.header)
        if factor > 0 and suspicion.total >= bar:
            grounds = ExcessEvidence.of(suspicion)
            if grounds.seen - grounds.expected >= MIN_SURPLUS:
                outcome.findings.append(_finding(player, grounds))
    return outcome


def _own_and_others(lineup: Lineup, weights: Floats) -> tuple[list[float], list[float]]:
    """For each player, the sums over their own attacks and over everyone else's.

    Fire on the player is left out of the latter: team-mates who defend themselves are no excuse.
    """
    size = len(lineup.roster)
    own = np.bincount(lineup.attackers, weights, size)
    suffered = np.bincount(lineup.victims, weights * (lineup.victims != lineup.attackers), size)
    return own.tolist(), (own.sum() - own - suffered).tolist()


def _log_factor(friendly: int, fights: int, usual: float) -> float:
    """The log likelihood ratio of a traitor to an honest player. Both are beta-binomial."""
    traitor, honest = (
        _log_beta(a + friendly, b + fights - friendly) - _log_beta(a, b)
        for a, b in (TRAITOR, (HONEST_WEIGHT * usual, HONEST_WEIGHT * (1 - usual)))
    )
    return log(MATCHES_OFF + (1 - MATCHES_OFF) * exp(min(traitor - honest, MOST_FROM_A_MATCH)))


def _log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def _finding(player: Player, grounds: ExcessEvidence) -> Finding:
    usual = "hardly any" if grounds.expected < 1 else f"about {grounds.expected:.0f}"
    reason = (
        f"{player.name} began {grounds.out_of} fights in {grounds.when()}, and {grounds.seen} of them were "
        f"with their own team, explosives aside; going by everyone else's friendly fire, {usual} would be "
        f"usual.{grounds.where_to_look()}"
    )
    return Finding("team-betrayal", [player], grounds.p, reason, grounds.evidence())
