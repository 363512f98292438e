"""The sliding window, on simulated players. Most of the `account-sharing` alert is in test_alerts.py."""

import pytest

from sidecar.ids import name_id
from sidecar.lab.recorded import branched
from sidecar.messages import Alert, Identity
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache
from tests.analysis.identity.test_analysis import play
from tests.support.play import steps_of
from tests.support.regulars import REGULARS, history, match, renamed

WITHOUT_BO = {name: style for name, style in REGULARS.items() if name != "Bo"}


@pytest.fixture(scope="module")
def past():
    state_cache = StateCache()
    play(history(8), state_cache)
    return state_cache


def handed_over(styles, name, style):
    """Twenty minutes, the last six of which someone of another style plays under `name`."""
    before, after = match(styles, 20, turns=1200), match(styles | {name: style}, 20, turns=1200)
    return [event for event in before if event.t < 840] + [event for event in after if event.t >= 840]


def said(events, past, window_s, *, periodic=False):
    settings = AnalysisSettings(enabled=["identity"], window_s=window_s, period_s=30)
    steps = steps_of(events, branched(past), settings, periodic=periodic)
    return [publication.message for step in steps for publication in step.publications]


def windows(messages):
    return {each.player.name: each.window for each in messages if isinstance(each, Identity)}


def test_a_keyboard_handed_over_shows_in_a_short_window_and_not_in_a_long_one(past):
    events = handed_over(WITHOUT_BO, "Ada", REGULARS["Bo"])
    short, long = (windows(said(events, past, window_s)) for window_s in (360, 1140))
    ada = short.pop("Ada")
    assert ada.p_owner < 0.1
    assert (ada.resembles.name, ada.observed_s) == ("Bo", pytest.approx(360, abs=30))
    assert all(window.p_owner > 0.9 for window in (*short.values(), *long.values()))


def test_it_shows_during_the_match_and_raises_no_alert(past):
    messages = said(handed_over(WITHOUT_BO, "Ada", REGULARS["Bo"]), past, 300, periodic=True)
    ada = [m for m in messages if isinstance(m, Identity) and m.player.name == "Ada" and not m.final]
    doubted = [each for each in ada if each.window and each.window.p_owner < 0.5]
    assert 840 < doubted[0].t <= 1140
    assert name_id("Bo") in doubted[0].mentions(), "erasing Bo must find this message"
    assert not any(isinstance(message, Alert) for message in messages)


def test_a_new_account_is_compared_with_its_own_play_before_the_window(past):
    events = handed_over(renamed("Ada", "New", style=7), "New", REGULARS["Ada"])
    window = windows(said(events, past, 360))["New"]
    assert window.p_owner < 0.7
    assert window.resembles.name == "Ada"
    assert windows(said(events, past, 1500))["New"] is None


@pytest.mark.parametrize("players", [4, 6, 12])
def test_nobody_is_said_to_share_an_account_where_all_play_alike(players):
    alike = {f"Twin{letter}": 0 for letter in "ABCDEFGHIJKL"[:players]}
    assert play(history(20, alike), StateCache())[1] == []
