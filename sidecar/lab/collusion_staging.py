"""Stages cheating in honest matches. Only fights are edited, so nobody reacts to it as people would."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import combinations
from random import Random

from sidecar.events import Event, Fight, Kill
from sidecar.features.fights import ENGAGEMENT_GAP_S
from sidecar.lab.person import renumbered
from sidecar.lab.recorded import RecordedMatch, seconds

MIN_PLAYERS = 4
MIN_TOGETHER_S = 180.0


def shared_matches(matches: Iterable[RecordedMatch]) -> dict[tuple[str, str], list[RecordedMatch]]:
    """For each pair of ids, the free-for-alls of four or more in which both fought, for three minutes."""
    shared = defaultdict(list)
    for match in matches:
        attackers = [match.people[slot] for slot in {attacker for attacker, _, _ in match.fights()}]
        if match.header.has_teams or len(attackers) < MIN_PLAYERS:
            continue
        for a, b in combinations(sorted((p for p in attackers if p.remembered), key=lambda p: p.id), 2):
            if sum(end - start for start, end in a.beside(b)) >= MIN_TOGETHER_S:
                shared[a.id, b.id].append(match)
    return dict(shared)


def stage_pact(
    match: RecordedMatch, players: Collection[str], *, keep: float = 0.0, seed: int = 0
) -> RecordedMatch:
    """Removes the fights among these ids, but for a share `keep`. A fight goes or stays as a whole."""
    dice = Random(f"pact {seed} {match.header.key}")
    slots = {match.slot_of(player) for player in players} - {None}
    latest: dict[frozenset[int | None], tuple[float, bool]] = {}

    def stays(event: Event) -> bool:
        if not isinstance(event, Fight):
            return True
        pair = frozenset((event.attacker, event.victim))
        if len(pair) == 1 or not pair <= slots:
            return True
        last, kept = latest.get(pair, (None, False))
        if last is None or seconds(event) - last > ENGAGEMENT_GAP_S:
            kept = dice.random() < keep
        latest[pair] = seconds(event), kept
        return kept

    return replace(match, play=tuple(filter(stays, match.play)))


def stage_feeding(
    match: RecordedMatch, giver: str, taker: str, *, kills: int = 8, seed: int = 0
) -> RecordedMatch:
    """Adds unanswered kills of the giver, at random moments while both play. If they never do, adds none.

    Each copies a real kill with the hits that led to it: one of the taker's own, if they have any.
    """
    victim, attacker = match.slot_of(giver), match.slot_of(taker)
    if victim is None or attacker is None:
        return match
    spells, fights = match.people[victim].beside(match.people[attacker]), list(match.fights())
    real = [fight for fight in fights if isinstance(fight[2], Kill)]
    models = [fight for fight in real if fight[0] == attacker] or real
    if not spells or not models:
        return match
    dice = Random(f"feeding {seed} {match.header.key}")
    added = []
    for start, end in dice.choices(spells, [end - start for start, end in spells], k=kills):
        at, (killer, killed, kill) = dice.uniform(start, end), dice.choice(models)
        for a, b, blow in fights:
            before = seconds(kill) - seconds(blow)
            leads_up = (a, b) == (killer, killed) and 0 <= before <= ENGAGEMENT_GAP_S
            if blow is kill or (leads_up and not isinstance(blow, Kill)):
                added.append(renumbered(blow, {a: attacker, b: victim}, max(start, at - before)))
    return replace(match, play=tuple(sorted([*match.play, *added], key=seconds)))
