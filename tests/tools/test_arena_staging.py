"""Staging does what the spec says, and the logs do not repeat the spec."""

import gzip
import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from tools.arena import dataset
from tools.arena.recorder import record
from tools.arena.sets import spec_of
from tools.arena.spec import WINDOW_S, Pact, Player, Spec

pytestmark = pytest.mark.arena

FOUR = tuple(map(Player, ("p1", "p2", "p3", "p4"), ("Sarge", "Major", "Liz", "Sergei")))
HONEST = Spec("aggressor", FOUR, seed=7, minutes=10)
MOST_MATCHES = 20


def kills(recorded):
    """(second, killer, victim), of one player by another."""
    found = re.findall(r"(\d+):(\d\d) Kill: .*: (p\w+) killed (p\w+) by", recorded.games_log.read_text())
    return [(60 * int(m) + int(s), killer, victim) for m, s, killer, victim in found if killer != victim]


def sample(spec, enough):
    """Kills over as many seeds as give `enough`. The game is not repeatable, and some matches are quiet."""
    found = []
    for seed in range(MOST_MATCHES):
        played = replace(spec, seed=spec.seed + seed)
        found += [(played, *kill) for kill in kills(record(played, tap=False))]
        if enough(found):
            return found
    raise AssertionError(f"{MOST_MATCHES} matches gave only {len(found)} kills")


def test_the_seed_decides_the_match():
    """The game strays from its seed now and then, so a seed need only repeat one of its matches."""
    short = replace(HONEST, minutes=1)
    seen = set()
    while (played := tuple(kills(record(short, tap=False)))) not in seen:
        seen.add(played)
        assert len(seen) < MOST_MATCHES
    assert played != tuple(kills(record(replace(short, seed=2), tap=False)))


def test_a_pact_stops_the_fighting_of_that_pair_alone():
    def pairs(spec):
        return Counter(frozenset(names) for _, _, *names in sample(spec, lambda found: len(found) >= 200))

    partners = frozenset(("p1", "p2"))
    honest, staged = pairs(HONEST), pairs(replace(HONEST, pacts=(Pact(("p1", "p2")),)))
    assert staged[partners] / staged.total() < honest[partners] / honest.total() / 6  # stray fire
    assert len(staged.keys() - {partners}) == 5


def test_a_part_time_pact_is_kept_when_the_schedule_says():
    pact = Pact(("p1", "p2"), share=0.5)
    duel = replace(HONEST, players=FOUR[:2], minutes=20, pacts=(pact,))

    def by_schedule(found):
        """Without the start of each window, when a rocket from the last one may still land."""
        return Counter(
            (schedule := spec.schedule(pact))[second // WINDOW_S % len(schedule)]
            for spec, second, *_ in found
            if second % WINDOW_S >= 3
        )

    kept = by_schedule(sample(duel, lambda found: by_schedule(found).total() >= 30))
    assert sum(duel.schedule(pact)) * 2 == len(duel.schedule(pact))
    assert kept[True] < kept[False] / 5


def test_in_paranoia_each_side_hunts_the_next():
    spec = replace(spec_of("paranoia-fit", 1), minutes=6)
    side = {player.name: player.side for player in spec.players}

    def tally(played):
        return Counter(
            (side[one], side[other]) for _, _, one, other in sample(played, lambda found: len(found) >= 200)
        )

    def share_of_prey(kills):
        return sum(kills[hunt] for hunt in spec.hunts) / kills.total()

    staged, control = tally(spec), tally(replace(spec, hunts=()))
    assert all(staged[hunter, prey] > 2 * staged[prey, hunter] for hunter, prey in spec.hunts)
    assert share_of_prey(staged) > 2 * share_of_prey(control)  # the rest is stray fire


@pytest.mark.parametrize("name", ["tdm-fit", "ctf-fit"])
def test_declared_teams_are_the_sides_of_the_spec(name):
    spec = replace(spec_of(name, 1), minutes=1)
    log = record(spec, tap=False).games_log.read_text()
    teams = {
        player: {"1": "red", "2": "blue"}[team] for player, team in re.findall(r" n\\(\w+)\\t\\(\d)", log)
    }
    assert teams == {player.name: player.side for player in spec.players}
    assert (" CTF: " in log) == (spec.mode == "ctf")


def test_skill_tells_in_play_and_not_through_a_handicap():
    players = tuple(Player(f"p{slot}", "Sarge", skill) for slot, skill in enumerate((1, 5, 1, 5)))
    spec = replace(HONEST, players=players)
    frags = Counter(killer for _, _, killer, _ in sample(spec, lambda found: len(found) >= 150))
    recorded = record(replace(spec, minutes=1), tap=False)
    assert min(frags["p1"], frags["p3"]) > max(frags["p0"], frags["p2"])
    assert set(re.findall(r"\\hc\\(\d+)", recorded.games_log.read_text())) == {"100"}


def test_the_logs_introduce_every_player_alike_and_name_no_character():
    spec = replace(spec_of("skills-fit", 1), minutes=1)
    pact = Pact(tuple(spec.by_name)[:2])
    recorded = record(replace(spec, pacts=(pact,)), tap=True)
    tapped, stock = gzip.decompress(recorded.log.read_bytes()).decode(), recorded.games_log.read_text()
    records = [json.loads(line) for line in tapped.splitlines()]

    joins = [each for each in records if each.get("type") == "join"]
    assert [join["name"] for join in joins] == list(spec.by_name)
    assert len({json.dumps(join | {"t": 0, "slot": 0, "name": ""}) for join in joins}) == 1
    assert len(set(re.findall(r"ClientUserinfoChanged: \d+ n\\\w+(.*)", stock))) == 1
    for secret in {"stage", "seed", *(player.character.lower() for player in spec.players)}:
        assert not re.search(rf"\b{secret}(?![a-z])", (tapped + stock).lower())
    # A handicap would show as a weaker shot.
    assert min(each.get("multiplier", 1) for each in records if each.get("type") == "fire") == 1


def test_a_match_asked_for_by_several_at_once_is_played_once(tmp_path, monkeypatch):
    played = []

    def counted(spec, **options):
        played.append(spec)
        return record(spec, **options)

    monkeypatch.setenv("ARENA_CACHE", str(tmp_path))
    monkeypatch.setattr(dataset, "record", counted)
    assert dataset.matches("skills-fit", cached_only=True) == []
    with ThreadPoolExecutor() as pool:  # each opens the lock for itself, as processes do
        answers = list(pool.map(dataset.matches, ["skills-fit"] * 3, [1] * 3))

    assert played == [spec_of("skills-fit", 0)]
    assert answers == [dataset.matches("skills-fit", cached_only=True)] * 3
    assert b'"match-end"' in gzip.decompress(answers[0][0].log.read_bytes())
