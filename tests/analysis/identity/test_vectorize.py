import pytest

from sidecar.analysis.identity import IdentityAnalysis
from sidecar.analysis.identity.profiles import PROFILES, code_of, unpack
from sidecar.events import Join, Kill, MatchEnd, MatchStart
from sidecar.ids import name_id
from sidecar.messages import Alert, Identity
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache
from tests.support.play import messages_of
from tests.support.tracked import tracked_match

SPEEDS = {"Ada": 100, "Bo": 230, "Cy": 320, "Di": 400, "Ed": 600}


def play(events, state_cache, kind=Identity):
    return messages_of(
        events, kind, state_cache, analyses=[IdentityAnalysis(AnalysisSettings())], periodic=False
    )


def test_movement_alone_names_a_returning_player_in_plain_words():
    state_cache = StateCache()
    for seed in range(6):
        play(tracked_match(SPEEDS, seed), state_cache)
    masked = {name.replace("Ada", "Mask"): speed for name, speed in SPEEDS.items()}
    (alert,) = play(tracked_match(masked, 9), state_cache, Alert)
    assert [player.name for player in alert.players] == ["Mask", "Ada"]
    assert "each often walks" in alert.reason
    assert alert.evidence["basis"] == ["play", "nickname", "timing", "movement", "aim", "inferred_weapons"]


@pytest.mark.parametrize("keys", [True, False])
def test_no_habit_is_in_two_views(keys):
    state_cache = StateCache()
    events = tracked_match(SPEEDS, 0, keys=keys)
    for event in events:
        if getattr(event, "yaw", None) and event.slot == 0:
            event.yaw = 90
    play(events, state_cache)
    views = state_cache.table(PROFILES, "openarena").get(name_id("Ada")).views

    def holding(habit):
        return [view for view, vector in views.items() if code_of(habit) in unpack([vector])[1]]

    assert holding("sweep_size:60 to 120") == ["input" if keys else "play"]
    assert holding("speed:walks") == ["play"]


def test_one_habit_cannot_outweigh_all_the_others():
    state_cache = StateCache()
    joins = [Join(0, slot, name) for slot, name in enumerate(SPEEDS)]
    kills = [Kill(t, (t + 1) % 5, t % 5, "rifle" if t % 5 else "knife") for t in range(500)]
    play([MatchStart(0, "cod4"), *joins, *kills, MatchEnd(500)], state_cache)
    _, codes, values = unpack([state_cache.table(PROFILES, "cod4").get(name_id("Ada")).views["play"]])
    # Her share of knife kills is greater than the others' by 1, the most that it can be.
    assert 0.3 < values[codes == code_of("weapon:knife")].item() < 0.4
