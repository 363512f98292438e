"""The `smurf` alert: a new account that plays far above this server's newcomers."""

from collections.abc import Iterable
from math import log, sqrt
from statistics import NormalDist

from sidecar.analysis.protocol import Finding, Lobby, Outcome
from sidecar.analysis.skill.newcomers import DEBUTS, MIN_FIGHTS, NEW_FOR_MATCHES, Debut, usual_debut
from sidecar.features.performance import Performance
from sidecar.messages import Skill
from sidecar.play.ledgers import ACCOUNTS
from sidecar.play.members import Member

MIN_NEWCOMERS = 8
MIN_KNOWN_OPPONENTS = 2
"""Among strangers alone someone has to come first, and that says nothing about this server."""
FAR_ABOVE = 25 / 3
"""A standard deviation among regulars above the median newcomer, and half that above the upper quartile.

The second matters where strong visitors are common, as on a league's server.
"""
MIN_P = 0.7
_ROUT = 2.0
"""Times the kills per death of the upper quartile. A rating rises too slowly to show a rout."""
_FORM = 0.2
"""The variance, from match to match, of the logarithm of one person's kills per death."""


def debuts(lobby: Lobby, estimates: Iterable[object]) -> Outcome:
    """Rows for the new accounts of a finished match, and a finding for each that stands out."""
    skills = {each.player.id: each for each in estimates if isinstance(each, Skill)}
    accounts, book = lobby.knowledge.book(ACCOUNTS), lobby.knowledge.book(DEBUTS, lobby.header.game)
    people = [m for m in lobby.members if m.remembered and m.stay.fought and not m.stay.bot]
    new = [m for m in people if (seen := accounts.get(m.player.id)) is None or seen.matches < NEW_FOR_MATCHES]
    new_stays = {member.stay.index for member in new}
    regulars = [member for member in people if member.stay.index not in new_stays]
    outcome = Outcome()
    for member in new:
        if (skill := skills.get(member.player.id)) is None:
            continue
        match = Debut(1, *_score(lobby, member), skill.rating)
        outcome.rows.append(DEBUTS.row(lobby.header.game, member.player.id, "", match))
        debut = (book.get(member.player.id) or Debut()).then(match)
        known = sum(_opposed(lobby, member, other) for other in regulars)
        if known >= MIN_KNOWN_OPPONENTS and (finding := _finding(lobby, skill, debut, known)):
            outcome.findings.append(finding)
    return outcome


def _score(lobby: Lobby, member: Member) -> tuple[int, int]:
    """Kills and deaths, less those against bots that are not rated: anyone can rout an easy bot."""
    bots = {other.stay.index for other in lobby.members if other.stay.bot and not other.analysed}
    own, kills, deaths = member.stay.index, member.stay.kills, member.stay.deaths
    if not bots:
        return kills, deaths
    for (attacker, victim, _), harm in lobby.features(Performance).harm.items():
        if attacker == own and victim in bots:
            kills -= harm.kills
        elif victim == own and attacker in bots:
            deaths -= harm.kills
    return kills, deaths


def _opposed(lobby: Lobby, one: Member, other: Member) -> bool:
    return not lobby.header.has_teams or one.stay.played_for != other.stay.played_for


def _chance_of_rout(debut: Debut, strong: float) -> float:
    luck = sqrt(1 / (debut.kills + 1) + 1 / (debut.deaths + 1) + _FORM / debut.matches)
    return 1 - NormalDist(debut.log_ratio, luck).cdf(strong + log(_ROUT))


def _finding(lobby: Lobby, skill: Skill, debut: Debut, known: int) -> Finding | None:
    player, knowledge = skill.player, lobby.knowledge
    if debut.fights < MIN_FIGHTS or debut.kills <= debut.deaths:
        return None
    others = usual_debut(knowledge, lobby.header.game, but=player.id)
    if others is None or others.count < MIN_NEWCOMERS:
        return None
    usual, strong = others.rating, others.strong_rating
    p = 1 - NormalDist(skill.rating, skill.sigma).cdf(max(usual + FAR_ABOVE, strong + FAR_ABOVE / 2))
    if skill.rating > strong:  # which kills of bots, or of the weakest, do not bring about
        p = max(p, _chance_of_rout(debut, others.strong_log_ratio))
    share, usual_share = debut.kills / debut.fights, others.share
    if p < MIN_P or share <= usual_share or player.id in knowledge.merged.values():
        return None
    span = "first match" if debut.matches == 1 else f"first {debut.matches} matches"
    reason = (
        f"{player.name} had {debut.kills} kills to {debut.deaths} deaths in their {span} here:"
        f" {share:.0%} of fights won, where the typical one of {others.count} other newcomers won"
        f" {usual_share:.0%}. That rates {skill.rating:.0f} against {usual:.0f}."
        " They may have played before, here or elsewhere."
    )
    evidence = {
        "matches": debut.matches,
        "kills": debut.kills,
        "deaths": debut.deaths,
        "rating": skill.rating,
        "sigma": skill.sigma,
        "known_opponents": known,
        "newcomers": others.count,
        "newcomer_rating": round(usual, 2),
        "newcomer_share": round(usual_share, 3),
    }
    return Finding("smurf", [player], p, reason, evidence)
