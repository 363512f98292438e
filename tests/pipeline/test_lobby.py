"""The description of the match under way."""

import lzma
from itertools import combinations

import pytest

from sidecar.analysis.collusion.aggregates import PAIRS
from sidecar.events import SPECTATOR, Join, Kill, MatchEnd, MatchStart, Quit, TeamChange
from sidecar.ids import name_id
from sidecar.match.aggregates import ACCOUNTS
from sidecar.messages import ERASED_NAME, Skill
from sidecar.parsers import Reader
from sidecar.pipeline import Pipeline
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache, tombstone
from tests.support.invented import free_for_all
from tests.support.needs import BOT_GAMES
from tests.support.play import learn_from, steps_of

NAMES = ("Marnix", "Tove", "Oduya", "Pelko", "Rusvik", "Kovaru")


def unfinished(seed=1, names=NAMES, **options):
    return [e for e in free_for_all(seed, names, seconds=200, **options) if not isinstance(e, MatchEnd)]


def playing(events, state_cache=None, **settings):
    pipeline = Pipeline(AnalysisSettings(**settings), state_cache or StateCache())
    return pipeline, learn_from(pipeline, pipeline.feed(events))


def test_it_has_the_scores_the_latest_estimates_and_the_fights_that_pacts_are_judged_by():
    pipeline, steps = playing(unfinished(pact=(0, 1)))
    lobby = pipeline.lobby()
    said = [each.message for step in steps for each in step.publications]
    assert {seat.id: seat.skill for seat in lobby.players} == {
        each.player.id: each for each in said if isinstance(each, Skill)
    }
    assert lobby.teams == [each for each in said if each.channel == "teams"][-1]

    (last,) = pipeline.finish()
    summary = last.publications[-1].message
    assert lobby.match == summary.match
    assert [(p.id, p.kills, p.deaths) for p in lobby.players] == [
        (p.id, p.kills, p.deaths) for p in summary.players
    ]
    judged = {row.key: row.data for row in last.record.rows if row.aggregate is PAIRS}
    assert len(lobby.fights) == len(judged) == 15
    for pair in lobby.fights:
        meeting = judged[pair.one, pair.other]
        assert (pair.seen, pair.expected) == (meeting.seen, pytest.approx(meeting.expected, abs=0.006))


def test_asking_changes_nothing_that_is_published_or_stored():
    game = Reader(None).feed(lzma.decompress(BOT_GAMES.read_bytes()).splitlines())
    events, settings = [*game, *unfinished(pact=(0, 1))], AnalysisSettings(include_bots=True)
    pipeline, steps = Pipeline(settings, StateCache()), []
    for at in range(0, len(events), 23):
        steps += learn_from(pipeline, pipeline.feed(events[at : at + 23]))
        pipeline.lobby().model_dump_json()
    assert steps + learn_from(pipeline, pipeline.finish()) == steps_of(events, settings=settings)


def test_nobody_is_seated_before_or_between_matches():
    for events in ([], [*unfinished(), MatchEnd(None)]):
        lobby = playing(events)[0].lobby()
        assert (lobby.match, lobby.game, lobby.players, lobby.fights) == ("", "", [], [])


def test_leavers_and_spectators_are_left_out_and_a_newcomer_is_in():
    changes = [Quit(None, 0), TeamChange(None, 1, SPECTATOR), Join(None, 9, "Newt")]
    lobby = playing(unfinished() + changes)[0].lobby()
    assert {seat.name for seat in lobby.players} == {*NAMES[2:], "Newt"}
    assert [(f.one, f.other) for f in lobby.fights] == [*combinations(sorted(p.id for p in lobby.players), 2)]
    assert {(f.seen, f.expected) for f in lobby.fights if name_id("Newt") in (f.one, f.other)} == {(0, 0)}


@pytest.mark.parametrize("count", [2, 3, 4])
def test_team_mates_are_not_expected_to_fight_however_few_play(count):
    joins = [Join(0.0, slot, NAMES[slot], team=("red", "blue")[slot % 2]) for slot in range(count)]
    foes = [(a, b) for a in range(count) for b in range(count) if (a + b) % 2] * 5
    kills = [Kill(5.0 * at, attacker=a, victim=b) for at, (a, b) in enumerate(foes)]
    lobby = playing([MatchStart(0.0, teams=True), *joins, *kills])[0].lobby()
    team = {seat.id: seat.team for seat in lobby.players}
    assert len(team) == count
    assert all((f.expected > 0) == (team[f.one] != team[f.other]) for f in lobby.fights)


def test_with_no_analyses_it_still_has_the_scores():
    lobby = playing(unfinished(), enabled=())[0].lobby()
    assert (len(lobby.players), lobby.teams, lobby.fights) == (6, None, [])
    assert all(seat.kills and seat.skill is seat.identity is None for seat in lobby.players)


@pytest.mark.parametrize("present", [True, False])
def test_someone_erased_since_the_last_estimate_is_named_nowhere(present):
    state_cache, marnix = StateCache(), name_id("Marnix")
    steps_of([event for seed in range(4) for event in unfinished(seed)], state_cache)
    pipeline, _ = playing(unfinished(9, NAMES if present else ("Newt", *NAMES[1:])), state_cache)
    assert marnix in pipeline.lobby().model_dump_json()
    state_cache.tombstones[tombstone(marnix)] = 1.0
    state_cache.table(ACCOUNTS).put((marnix, ""), None)
    lobby = pipeline.lobby()
    assert marnix not in lobby.model_dump_json()
    assert "Marnix" not in lobby.model_dump_json()
    assert [seat.name for seat in lobby.players].count(ERASED_NAME) == present
