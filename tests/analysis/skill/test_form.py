"""`form` is the rating from the sliding window alone. The players are simulated."""

from msgspec.structs import replace

from sidecar.analysis.skill import stored_rating
from sidecar.events import Kill, MatchEnd
from sidecar.ids import name_id
from sidecar.messages import Skill
from sidecar.pipeline.estimates import settled_skill
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache
from tests.support.play import messages_of
from tests.support.skilled import deathmatch, solo_run

EVEN = {"Ada": 0.0, "Bo": 0.0, "Cy": 0.0, "Di": 0.0}


def said(events, window_s, state_cache=None, name="Ada"):
    settings = AnalysisSettings(enabled=("skill",), window_s=window_s)
    return [m for m in messages_of(events, Skill, state_cache, settings) if m.player.name == name]


def improving():
    """Ada loses most fights for five minutes, and wins most for the next five."""
    first, second = deathmatch(EVEN | {"Ada": -2.0}), deathmatch(EVEN | {"Ada": 2.0}, seed=1)
    later = [replace(event, t=event.t + 300) for event in second if isinstance(event, Kill)]
    return [*first[:-1], *later, MatchEnd(600)]


def test_a_player_who_improves_in_mid_match_shows_it():
    messages = said(improving(), 120)
    halfway, last = [m for m in messages if m.t <= 300][-1], messages[-1]
    assert halfway.form < 20
    assert last.form > 32
    assert last.form > last.rating + 5


def test_the_window_changes_form_and_not_the_rating():
    short, long = said(improving(), 120)[-1], said(improving(), 600)[-1]
    assert short.form > long.form + 5
    assert (short.rating, short.sigma) == (long.rating, long.sigma)


def test_a_newcomers_form_is_their_rating_while_the_window_holds_the_match():
    last = said(deathmatch(EVEN | {"Ada": 1.0}, seconds=100), 300)[-1]
    assert last.form == last.rating


def test_earlier_matches_do_not_prop_up_form():
    state_cache = StateCache()
    for seed in range(6):
        said(deathmatch(EVEN | {"Ada": 2.0}, seed), 300, state_cache)
    last = said(deathmatch(EVEN | {"Ada": -2.0}, 9, seconds=120), 300, state_cache)[-1]
    assert last.rating > 30 > 25 > last.form


def test_form_is_null_before_enough_play_and_after_it_has_left_the_window():
    events = deathmatch(EVEN)
    ada_stops = [e for e in events if not (isinstance(e, Kill) and e.t > 100 and 0 in (e.attacker, e.victim))]
    forms = [m.form for m in said(ada_stops, 60) if not m.final]
    assert forms[-1] is None
    assert any(forms)
    assert said(deathmatch(EVEN, seconds=4), 60)[-1].form is None


def test_input_alone_gives_form():
    weaver, still = (said(solo_run("Ada", strafing), 30)[-1].form for strafing in (0.9, 0.1))
    assert weaver > still


def test_a_settled_rating_has_no_form():
    state_cache = StateCache()
    assert said(improving(), 120, state_cache)[-1].form
    settled = settled_skill(state_cache, name_id("Ada"), "arena", "ffa")
    assert settled.form is None
    assert settled.rating == stored_rating(state_cache, name_id("Ada"), "arena", "ffa").rating
