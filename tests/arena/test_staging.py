"""Staging does what the spec says, and the logs do not repeat the spec."""

import gzip
import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from tests.arena import dataset
from tests.arena.recorder import record
from tests.arena.sets import spec_of
from tests.arena.spec import WINDOW_S, Pact, Player, Spec

pytestmark = pytest.mark.arena

FOUR = tuple(map(Player, ("p1", "p2", "p3", "p4"), ("Sarge", "Major", "Liz", "Sergei")))
HONEST = Spec("aggressor", FOUR, seed=7, minutes=10)  # long, so that chance does not decide a test


def kills(recorded):
    """(second, killer, victim), of one player by another."""
    found = re.findall(r"(\d+):(\d\d) Kill: .*: (p\w+) killed (p\w+) by", recorded.games_log.read_text())
    return [(60 * int(m) + int(s), killer, victim) for m, s, killer, victim in found if killer != victim]


def between_the_pair(recorded):
    return [second for second, *names in kills(recorded) if set(names) == {"p1", "p2"}]


def test_the_seed_decides_the_match():
    """The game strays from its seed now and then, so four plays of one seed need only repeat."""
    *same, other = (kills(record(replace(HONEST, minutes=1, seed=s), tap=False)) for s in (1, 1, 1, 1, 2))
    usual = max(same, key=same.count)
    assert same.count(usual) > 1
    assert usual != other


def test_a_pact_stops_the_fighting_of_that_pair_alone():
    honest = record(HONEST, tap=False)
    staged = record(replace(HONEST, pacts=(Pact(("p1", "p2")),)), tap=False)
    assert len(between_the_pair(honest)) >= 15
    assert len(between_the_pair(staged)) <= len(between_the_pair(honest)) / 6  # stray fire
    assert len({frozenset(names) for _, *names in kills(staged)} - {frozenset(("p1", "p2"))}) == 5


def test_a_part_time_pact_is_kept_when_the_schedule_says():
    pact = Pact(("p1", "p2"), share=0.5)
    duel = replace(HONEST, players=FOUR[:2], minutes=20, pacts=(pact,))
    schedule = duel.schedule(pact)
    kept = Counter(schedule[s // WINDOW_S % len(schedule)] for s in between_the_pair(record(duel, tap=False)))
    assert sum(schedule) * 2 == len(schedule)
    assert kept[False] > 20
    assert kept[True] < kept[False] / 3


def test_in_paranoia_each_side_hunts_the_next():
    spec = replace(spec_of("paranoia-fit", 1), minutes=6)
    side = {player.name: player.side for player in spec.players}

    def tally(played):
        return Counter((side[one], side[other]) for _, one, other in kills(record(played, tap=False)))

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
    recorded = record(replace(HONEST, players=players), tap=False)
    frags = Counter(killer for _, killer, _ in kills(recorded))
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
