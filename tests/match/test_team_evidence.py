import random

import pytest
from msgspec.structs import replace

from sidecar.events import Join, Kill, MatchStart
from sidecar.match.match import Match
from sidecar.match.slots import Seats
from sidecar.messages import Alert, MatchSummary, Skill
from tests.support.play import messages_of


def brawl(seed, heedless, *, players=10, kills=120, teams=None):
    """Everyone wears a side. The `heedless` choose victims blindly, and the others all but never do."""
    rng = random.Random(seed)
    events = [MatchStart(0, "game", "map", "modded", teams)]
    events += [Join(0, slot, f"Name {slot}", f"id{slot}", "ab"[slot % 2]) for slot in range(players)]
    for t in range(kills):
        by = rng.randrange(players)
        blind = by in heedless or rng.random() < 0.05
        victims = [slot for slot in range(players) if slot != by and (blind or (slot - by) % 2)]
        events.append(Kill(5.0 * t, rng.choice(victims), by, "rifle"))
    return events


def has_teams(events):
    match = Match(events[0], Seats(), 0, "", [])
    for event in events[1:]:
        (match.reseat if isinstance(event, Join) else match.play)(event, event.t)
    return match.has_teams


@pytest.mark.parametrize("players", [3, 4, 10, 24])
def test_who_kills_whom_decides_an_unknown_mode(players):
    for seed in range(10):
        assert not has_teams(brawl(seed, range(players), players=players))
        assert has_teams(brawl(seed, [], players=players))


def test_one_traitor_does_not_make_a_free_for_all():
    assert all(has_teams(brawl(seed, [0], players=4)) for seed in range(10))


def test_the_settings_overrule_the_kills():
    assert has_teams(brawl(0, range(10), teams=True))
    assert not has_teams(brawl(0, [], teams=False))


def test_a_free_for_all_in_uniforms_is_published_and_rated_as_one():
    evening = [event for seed in range(12) for event in brawl(seed, range(6), players=6, kills=40)]
    summaries = messages_of(evening, MatchSummary)
    assert {(each.has_teams, line.team) for each in summaries for line in each.players} == {(False, None)}
    assert {skill.mode_kind for skill in messages_of(evening, Skill) if skill.final} == {"ffa"}
    assert "team-betrayal" not in {alert.kind for alert in messages_of(evening, Alert)}


def unnamed(events):
    return [replace(event, team=None) if isinstance(event, Join) else event for event in events]


@pytest.mark.parametrize("players", [4, 10, 24])
def test_two_plain_sides_are_teams_although_the_log_names_none(players):
    for seed in range(10):
        assert has_teams(unnamed(brawl(seed, [], players=players)))
        assert not has_teams(unnamed(brawl(seed, range(players), players=players)))
    summaries = messages_of(unnamed(brawl(0, [], players=players)), MatchSummary)
    assert [summary.has_teams for summary in summaries] == [True]


@pytest.mark.parametrize(
    "pairs",
    [
        [(0, 2), (1, 2)] * 60,
        [(0, 1), (2, 3)] * 60,
        [pair for pair in [(0, 1), (1, 2), (2, 3), (3, 4)] for _ in range(30)],
    ],
    ids=["a pact against one", "duels side by side", "duels in turn"],
)
def test_pacts_and_duels_are_no_teams(pairs):
    kills = [Kill(10.0 * t, pair[t % 3 % 2], pair[1 - t % 3 % 2], "rifle") for t, pair in enumerate(pairs)]
    assert not has_teams(unnamed(brawl(0, [], players=5, kills=0)) + kills)
