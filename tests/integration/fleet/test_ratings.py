"""What a request is told of a rating."""

import time

import pytest

from sidecar.api.arguments import RequestContext
from sidecar.api.ratings import SkillRequest, fleet_ratings, server_ratings
from sidecar.daemon.service import dispatcher
from sidecar.errors import SidecarError
from sidecar.ids import name_id
from sidecar.messages import FLEET
from sidecar.pipeline import AGGREGATES, Pipeline
from sidecar.settings import AnalysisSettings
from sidecar.store import Store
from tests.support.skilled import deathmatch
from tests.support.stored import commit_step

SKILLS = {"Ada": 2, "Bo": 0, "Cy": 0, "Di": -2}
DAY_S = 86_400


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path, AGGREGATES) as opened:
        yield opened


def play(store, seed=0, **start):
    """As another daemon would."""
    state_cache = store.load()
    pipeline = Pipeline(AnalysisSettings(), state_cache, periodic=False, wall_clock=time.time)
    for step in pipeline.feed(deathmatch(SKILLS, seed, **start)):
        commit_step(store, step, server="other", send=False)
        store.refresh(state_cache)
    return pipeline


def request(**fields):
    return SkillRequest(ids=[name_id("Ada")], **fields)


def test_the_game_and_mode_come_from_the_store_or_are_asked_for(store):
    state_cache = store.load()

    def rated(**fields):
        (skill,) = fleet_ratings(store, state_cache, request(**fields))
        return skill.game, skill.mode_kind, skill.rating > 25

    assert rated() == ("unknown", "ffa", False)
    play(store, 0, game="unknown")
    play(store, 1, teams=True)
    assert rated() == ("arena", "team", True)
    play(store, 2)
    with pytest.raises(SidecarError, match="give `mode_kind`: the fleet has ratings for ffa, team"):
        rated()
    play(store, 3, game="maze")
    with pytest.raises(SidecarError, match="give `game`: the fleet has ratings for arena, maze"):
        rated(mode_kind="ffa")
    assert rated(game="maze") == ("maze", "ffa", True)
    assert rated(game="new") == ("new", "ffa", False)


def test_time_away_widens_sigma_for_a_server_and_the_fleet_alike(store, monkeypatch):
    pipeline, now = play(store), time.time()
    sigmas = []
    for days in (0, 30, 300):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * DAY_S)
        (skill,) = server_ratings(pipeline, request())
        assert [skill] == fleet_ratings(store, store.load(), request())
        sigmas.append(skill.sigma)
    assert sigmas[0] < sigmas[1] < sigmas[2] < 25 / 3


async def test_the_fleet_does_not_answer_what_needs_one_daemon(store):
    requests = dispatcher(RequestContext(FLEET, store, store.load(), None, {}, None, None), None)
    known = (await requests.answer("forget", b"")).error.partition("are: ")[2].split(", ")
    assert {"skill", "balance", "alerts", "confirm"} <= set(known)
    assert not {"lobby", "forget", "opt-in"} & set(known)
