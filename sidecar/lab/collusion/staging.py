"""Stages cheating in honest matches. Only fights are edited, so nobody reacts to it as people would."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import combinations
from random import Random

from msgspec.structs import replace as amended

from sidecar.events import Event, Fight, Kill
from sidecar.features.engagements import ENGAGEMENT_GAP_S
from sidecar.lab.recorded import Person, RecordedMatch, renumbered, seconds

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
            if _together_s(a, b) >= MIN_TOGETHER_S:
                shared[a.id, b.id].append(match)
    return dict(shared)


def opposed_matches(matches: Iterable[RecordedMatch]) -> dict[tuple[str, str], list[RecordedMatch]]:
    """For each pair of ids, the team matches of four or more with three minutes as opponents."""
    opposed = defaultdict(list)
    for match in matches:
        for a, b in combinations(_team_players(match), 2):
            if a.team != b.team and _together_s(a, b) >= MIN_TOGETHER_S:
                opposed[a.id, b.id].append(match)
    return dict(opposed)


def matches_with_mates(matches: Iterable[RecordedMatch]) -> dict[tuple[str], list[RecordedMatch]]:
    """For each id, the team matches of four or more in which they had a team-mate for three minutes."""
    with_mates = defaultdict(list)
    for match in matches:
        for player in _team_players(match):
            if any(_together_s(player, match.people[s]) >= MIN_TOGETHER_S for s in _mates(match, player)):
                with_mates[player.id,].append(match)
    return dict(with_mates)


def _team_players(match: RecordedMatch) -> list[Person]:
    attackers = [match.people[slot] for slot in {attacker for attacker, _, _ in match.fights()}]
    if not match.header.has_teams or len(attackers) < MIN_PLAYERS:
        return []
    return sorted((p for p in attackers if p.remembered and p.team), key=lambda p: p.id)


def _mates(match: RecordedMatch, player: Person) -> list[int]:
    return [slot for slot, p in enumerate(match.people) if p is not player and p.team == player.team]


def _together_s(one: Person, other: Person) -> float:
    return sum(end - start for start, end in one.beside(other))


def stage_pact(
    match: RecordedMatch, players: Collection[str], *, keep: float = 0.0, seed: int = 0
) -> RecordedMatch:
    """Removes the fights among these ids, but for a share `keep`. A fight is kept or removed as a whole."""
    dice = Random(f"pact {seed} {match.header.key}")
    slots = {match.slot_of(player) for player in players} - {None}
    latest: dict[frozenset[int | None], tuple[float, bool]] = {}

    def is_kept(event: Event) -> bool:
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

    return replace(match, play=tuple(filter(is_kept, match.play)))


def stage_feeding(
    match: RecordedMatch, giver: str, taker: str, *, kills: int = 8, seed: int = 0
) -> RecordedMatch:
    """Adds unanswered kills of the giver, at random moments while both play. If they never do, adds none.

    Each copies a real kill with the hits that led to it: one of the taker's own, if they have any.
    """
    victim, attacker = match.slot_of(giver), match.slot_of(taker)
    if victim is None or attacker is None:
        return match
    intervals, fights = match.people[victim].beside(match.people[attacker]), list(match.fights())
    real = [fight for fight in fights if isinstance(fight[2], Kill)]
    models = [fight for fight in real if fight[0] == attacker] or real
    if not intervals or not models:
        return match
    dice = Random(f"feeding {seed} {match.header.key}")
    added = []
    for start, end in dice.choices(intervals, [end - start for start, end in intervals], k=kills):
        at, (killer, killed, kill) = dice.uniform(start, end), dice.choice(models)
        for a, b, hit in fights:
            before = seconds(kill) - seconds(hit)
            leads_up = (a, b) == (killer, killed) and 0 <= before <= ENGAGEMENT_GAP_S
            if hit is kill or (leads_up and not isinstance(hit, Kill)):
                added.append(renumbered(hit, {a: attacker, b: victim}, max(start, at - before)))
    return replace(match, play=tuple(sorted([*match.play, *added], key=seconds)))


def stage_betrayal(match: RecordedMatch, traitor: str, *, share: float = 0.5, seed: int = 0) -> RecordedMatch:
    """Turns a `share` of this id's attacks on a team-mate who is playing. An attack is turned as a whole."""
    slot = match.slot_of(traitor)
    if slot is None or not match.people[slot].team:
        return match
    dice, mates = Random(f"betrayal {seed} {match.header.key}"), _mates(match, match.people[slot])
    latest: dict[int, tuple[float, int]] = {}

    def turned(event: Event) -> Event:
        if not isinstance(event, Fight) or event.attacker != slot or event.victim == slot:
            return event
        now = seconds(event)
        last, victim = latest.get(event.victim, (None, event.victim))
        if last is None or now - last > ENGAGEMENT_GAP_S:
            near = [mate for mate in mates if any(a <= now <= b for a, b in match.people[mate].intervals)]
            victim = dice.choice(near) if near and dice.random() < share else event.victim
        latest[event.victim] = now, victim
        return amended(event, victim=victim)

    return replace(match, play=tuple(map(turned, match.play)))
