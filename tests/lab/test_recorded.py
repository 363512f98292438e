from collections import Counter

import numpy as np
import pytest

from sidecar.events import Hurt, Join, Kill, MatchVoid, Quit, Rename
from sidecar.lab.baselines.teams import damage_matrix
from sidecar.lab.collusion.sides import declared_teams
from sidecar.lab.collusion.staging import stage_feeding, stage_pact
from sidecar.lab.recorded import play_again, read_matches
from sidecar.messages import MatchSummary
from sidecar.settings import AnalysisSettings
from tests.support import brawls
from tests.support.command import native
from tests.support.play import messages_of

SETTINGS = AnalysisSettings(enabled=("collusion",))


@pytest.fixture
def record(tmp_path):
    def read(events):
        (tmp_path / "log").write_bytes(native(events))
        return list(read_matches([tmp_path / "log"], SETTINGS))

    return read


@pytest.fixture
def brawl(record):
    return record(brawls.match(brawls.joins(5), brawls.kills(1, range(5), count=400)))[0]


def summaries(matches):
    steps = [step for _, each in play_again(matches, SETTINGS) for step in each]
    return [p.message for step in steps for p in step.publications if isinstance(p.message, MatchSummary)]


def scores(said):
    return [{(line.id, line.kills, line.deaths) for line in summary.players} for summary in said]


def tally(match):
    return Counter((attacker, victim) for attacker, victim, _ in match.fights())


def test_playing_again_keeps_who_is_who_through_renames_and_reused_slots(record):
    changes = [Rename(100.0, 0, "Other"), Quit(200.0, 1), Join(200.0, 1, "Late", "abc123")]
    events = brawls.match(brawls.joins(4), [*brawls.kills(1, range(4)), *changes])
    events += brawls.match([], brawls.kills(2, range(4)))
    matches = record(events)
    assert [len(match.people) for match in matches] == [5, 4]
    assert scores(summaries(matches)) == scores(messages_of(events, MatchSummary))


def test_warm_ups_and_second_copies_are_left_out(record):
    play = [*brawls.kills(1, range(4), seconds=50), MatchVoid(51.0), *brawls.kills(2, range(4), start=60)]
    [match] = record(brawls.match(brawls.joins(4), play) * 2)
    assert tally(match).total() == 120


def test_hidden_teams_stay_known_to_the_scorer_alone(record):
    seated = [Join(0.0, slot, f"P{slot}x", team="rb"[slot % 2]) for slot in range(4)]
    [match] = record(brawls.match(seated, brawls.kills(1, range(4), brawls.sides(2)), teams=True))
    assert Counter(declared_teams(match).values()) == {"r": 2, "b": 2}
    assert {getattr(event, "team", None) for event in match.without_teams().events()} == {None}


def test_a_cut_match_ends_on_time(brawl):
    assert tally(brawl.until(60)).total() == 40
    assert summaries([brawl.until(60)])[0].t == 60


def test_a_disguise_changes_ids_and_foretells_them(brawl):
    disguised = brawl.disguised("salt", only=[brawl.people[0].id])
    assert [a.id == b.id for a, b in zip(brawl.people, disguised.people, strict=True)] == [False, *[True] * 4]
    assert scores(summaries([disguised])) == [{(p.id, p.kills, p.deaths) for p in disguised.people}]


def test_a_pact_takes_only_that_pairs_fights(brawl):
    pair, before = [person.id for person in brawl.people[:2]], tally(brawl)
    assert tally(stage_pact(brawl, pair)) == {k: n for k, n in before.items() if set(k) != {0, 1}}
    soft = stage_pact(brawl, pair, keep=0.3)
    assert 0.1 < (tally(soft)[0, 1] + tally(soft)[1, 0]) / (before[0, 1] + before[1, 0]) < 0.5
    assert soft == stage_pact(brawl, pair, keep=0.3) != stage_pact(brawl, pair, keep=0.3, seed=1)


def test_feeding_adds_kills_one_way(brawl):
    fed = stage_feeding(brawl, brawl.people[0].id, brawl.people[1].id)
    assert tally(fed) == tally(brawl) + Counter({(1, 0): 8})


def test_the_damage_matrix_puts_the_worlds_damage_on_the_diagonal(record):
    play = [Hurt(1.0, 1, 0, damage=30, armor=5), Kill(2.0, 1, 0, damage=70), Hurt(3.0, 0, None, damage=9)]
    [match] = record(brawls.match(brawls.joins(2), play))
    order = sorted(range(2), key=lambda slot: match.people[slot].name)
    assert damage_matrix(match)[np.ix_(order, order)].tolist() == [[9, 105], [0, 0]]


def test_killing_ones_own_dead_connection_stays_a_kill(record):
    seated = [Join(0.0, 0, "Twice"), Join(0.0, 1, "Twice"), Join(0.0, 2, "Other")]
    events = brawls.match(seated, [Kill(5.0, 1, 0), Kill(6.0, 2, 0), Kill(7.0, 0, 2)])
    [match] = record(events)
    assert scores(summaries([match])) == scores(messages_of(events, MatchSummary))
    assert match.people[match.slot_of(max(match.people, key=lambda person: person.kills).id)].remembered
