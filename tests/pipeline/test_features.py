"""The `features` request, from events to answer."""

from types import SimpleNamespace

import pytest

from sidecar.api import live
from sidecar.errors import SidecarError
from sidecar.events import Hurt, Input, Join, Kill, MatchEnd, MatchStart
from sidecar.ids import account_id
from sidecar.parsers import Game
from sidecar.pipeline import Pipeline
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache, tombstone
from tests.support.play import learn_from

GUID = "0123456789abcdef0123456789abcdef"
OPENING = [MatchStart(0.0), Join(0.0, 0, "Ada", GUID), Join(0.0, 1, "Bo")]


def ask(events, player=GUID, state_cache=None, **settings):
    state_cache = state_cache or StateCache()
    pipeline = Pipeline(AnalysisSettings(window_s=30, period_s=10, **settings), state_cache)
    learn_from(pipeline, pipeline.feed(events))
    context = SimpleNamespace(pipeline=pipeline, state_cache=state_cache)
    return live.features(context, live.FeaturesQuery(player=player))


@pytest.mark.parametrize("settings", [{}, {"enabled": ()}])
def test_it_holds_the_window_alone_whichever_analyses_run(settings):
    early = [Input(1, 0, forward=1), Kill(2, 1, 0, "rail"), Input(3, 0)]
    late = [Input(70, 0, right=1), Kill(75, 1, 0, "rocket"), Input(79, 0, right=1)]
    answer = ask([*OPENING, *early, *late], **settings)
    (found,) = answer.players
    assert (found.player.id, answer.since, answer.t, found.played_s) == (account_id(GUID), 50, 79, 29)
    assert found.counts["combat"]["weapon:rocket"] == found.counts["combat"]["rate:kills"] == 1
    assert "weapon:rail" not in found.counts["combat"]
    assert (found.statistics["input"]["held_right"], found.statistics["input"]["held_forward"]) == (1, 0)
    assert "aim" not in found.statistics


def test_a_log_without_a_clock_gives_nothing_that_rests_on_time():
    events = [MatchStart(None), Join(None, 0, "Ada", GUID), Join(None, 1, "Bo"), *[Kill(None, 1, 0)] * 3]
    (found,) = ask(events).players
    assert found.played_s is None
    assert found.counts["combat"]["rate:kills"] == 3
    assert not [name for name in found.counts["combat"] if name.startswith("blow_gap")]


def test_positions_are_read_in_the_units_that_the_game_declares(monkeypatch):
    events = [*OPENING, Hurt(1, 1, 0, attacker_position=(0, 0, 0), victim_position=(25, 0, 0))]
    assert "range:point-blank" in ask(events).players[0].counts["combat"]
    monkeypatch.setattr("sidecar.match.match.game_named", lambda name: Game(name, name, units_per_metre=1))
    assert "range:long" in ask(events).players[0].counts["combat"]


def test_a_stranger_an_erased_player_and_the_time_between_matches_are_refused():
    events, erased = [*OPENING, Kill(2, 1, 0)], StateCache()
    erased.tombstones[tombstone(account_id(GUID))] = 1.0
    with pytest.raises(SidecarError, match="not being analysed"):
        ask(events, player="f" * 32)
    with pytest.raises(SidecarError, match="not being analysed"):
        ask(events, state_cache=erased)
    with pytest.raises(SidecarError, match="not being analysed"):
        ask([*events, MatchEnd(3)])


def test_without_a_player_it_has_everyone_who_is_playing_but_the_erased():
    events, erased = [*OPENING, Kill(2, 1, 0)], StateCache()
    erased.tombstones[tombstone(account_id(GUID))] = 1.0
    assert [each.player.name for each in ask(events, None).players] == ["Ada", "Bo"]
    assert [each.player.name for each in ask(events, None, erased).players] == ["Bo"]
    assert ask([*events, MatchEnd(3)], None).players == []
