from functools import cache

import pytest
from msgspec.structs import replace

from sidecar.analysis.skill import SkillAnalysis
from sidecar.analysis.skill.params import DEFAULTS
from sidecar.events import Join, Kill
from sidecar.ids import name_id
from sidecar.lab.recorded import branched
from sidecar.messages import Alert
from sidecar.pipeline import Pipeline
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache
from tests.support.play import messages_of
from tests.support.skilled import deathmatch

REGULARS = {f"Regular{n}": n / 10 for n in range(10)}
FEW = dict(list(REGULARS.items())[:4])


def alerts(state_cache, matches, include_bots=True):
    settings = AnalysisSettings(enabled=("skill",), include_bots=include_bots)
    pipeline = Pipeline(settings, state_cache, periodic=False)
    for step in pipeline.feed(event for match in matches for event in match):
        state_cache.learn(step.record, step.cases)
    return [case.alert for case in state_cache.cases.values()]


@cache
def history():
    state_cache = StateCache()
    assert alerts(state_cache, [deathmatch(REGULARS, seed) for seed in range(6)]) == []
    return state_cache


def visits(skill, others=FEW, **options):
    return [deathmatch(others | {"Ace": skill}, seed, **options) for seed in range(10, 13)]


def test_a_newcomer_far_above_the_others_is_named_with_figures_from_the_scoreboard():
    matches = visits(4)
    (alert,) = alerts(branched(history()), matches)
    kills = [event for match in matches for event in match if isinstance(event, Kill)]
    won, lost = sum(kill.attacker == 4 for kill in kills), sum(kill.victim == 4 for kill in kills)
    assert (alert.kind, [player.name for player in alert.players]) == ("smurf", ["Ace"])
    assert f"had {won} kills to {lost} deaths in their first 3 matches here" in alert.reason
    assert "10 other newcomers" in alert.reason


def test_an_ordinary_newcomer_is_not():
    assert alerts(branched(history()), visits(0.5)) == []


@pytest.mark.parametrize(("skill", "attacker", "victim", "count"), [(0.5, 4, 9, 0), (4, 9, 4, 1)])
def test_fights_with_an_unrated_bot_neither_bring_an_alert_nor_hide_one(skill, attacker, victim, count):
    farm = [Kill(299, victim=victim, attacker=attacker)] * 60
    matches = [
        [start, Join(0, 9, "Dummy", bot=True), *play, *farm, end] for start, *play, end in visits(skill)
    ]
    assert len(alerts(branched(history()), matches, include_bots=False)) == count


def test_nobody_is_on_a_server_where_everyone_is_new():
    assert alerts(StateCache(), visits(4, REGULARS)) == []


def test_nor_in_a_lobby_of_strangers():
    assert alerts(branched(history()), visits(4, {f"Guest{n}": 0 for n in range(4)})) == []


def test_a_bot_is_never_named():
    assert alerts(branched(history()), visits(4, bots=["Ace"])) == []


@pytest.mark.parametrize("pair", [("Ace", "Regular9"), ("Ace", "Visitor"), ("Visitor", "Ace")])
def test_a_confirmed_alias_is_never_named(pair):
    state_cache = branched(history())
    state_cache.merged[name_id(pair[0])] = name_id(pair[1])
    assert alerts(state_cache, visits(4)) == []


def test_one_of_many_newcomers_must_stand_out_more_surely():
    def named(doubt):
        settings, state_cache = AnalysisSettings(enabled=("skill",)), branched(history())
        analysis = SkillAnalysis(settings, params=replace(DEFAULTS, smurf_doubt=doubt))
        match = deathmatch(FEW | {"Ace": 4} | {f"Guest{n}": 0 for n in range(3)}, 10)
        return messages_of(match, Alert, state_cache, settings, analyses=[analysis], periodic=False)

    (alert,) = named(DEFAULTS.smurf_doubt)
    assert named(5 * (1 - alert.p))
    assert not named(3 * (1 - alert.p))
