from math import exp

import numpy as np
import pytest
from scipy.special import expit
from sklearn.tree import DecisionTreeRegressor

from sidecar.events import (
    DuckBegin,
    DuckEnd,
    Fire,
    Hurt,
    Join,
    Jump,
    Kill,
    MatchEnd,
    MatchStart,
    Pickup,
    RoomChange,
    Score,
    Spawn,
)
from sidecar.lab.baselines.identity import BOTS, Life, LogitBoost, PaperClassifier, label, lives
from sidecar.lab.recorded import read_matches
from sidecar.settings import AnalysisSettings
from tests.support.command import native


@pytest.fixture
def record(tmp_path):
    def read(play, end=30):
        seated = [Join(0, 0, "Ada"), Join(0, 1, "Sarge", bot=True), Join(0, 2, "Major", bot=True)]
        (tmp_path / "log").write_bytes(native([MatchStart(0), *seated, *play, MatchEnd(end)]))
        [match] = read_matches([tmp_path / "log"], AnalysisSettings())
        return match

    return read


def adas(match, until_s=None):
    own = [life for life in lives(match, until_s) if match.people[life.slot].name == "Ada"]
    return [{name: value for name, value in life.features.items() if value} for life in own]


def test_two_rounds_as_worked_out_by_hand():
    samples, labels = np.array([[0.0], [1.0], [2.0], [3.0]]), np.array([0, 0, 1, 1])
    # At p = 1/2 the response is 2 or -2. Then it is 1 / p, at p = 1 / (1 + e^-2).
    for rounds, odds in ((1, 2), (2, 3 + exp(-2))):
        found = LogitBoost.fit(samples, labels, rounds).log_odds(np.array([[1.4], [1.6]]))
        assert found == pytest.approx(np.array([[odds, -odds], [-odds, odds]]))


def test_with_nothing_to_go_by_it_gives_each_class_its_share():
    model = LogitBoost.fit(np.ones((20, 1)), np.repeat([0, 1, 2], [1, 5, 14]))
    assert model.probabilities(np.ones((1, 1)))[0] == pytest.approx([0.05, 0.25, 0.7])


def test_twenty_rounds_agree_with_boosting_scikit_learns_stumps():
    dice = np.random.default_rng(0)
    labels = dice.integers(3, size=300)
    samples = (dice.normal(size=(300, 4)) + 0.7 * np.eye(4)[labels]).round(1)
    found = LogitBoost.fit(samples, labels).log_odds(samples)
    for wanted in range(3):
        half_odds = np.zeros(300)
        for _ in range(20):
            p = expit(2 * half_odds)
            weights = p * (1 - p)
            stump = DecisionTreeRegressor(max_depth=1, random_state=0)
            stump.fit(samples, ((labels == wanted) - p) / weights, weights)
            half_odds += stump.predict(samples).clip(-4, 4) / 2
        assert found[:, wanted] == pytest.approx(2 * half_odds)


def test_table_3_for_each_life(record):
    match = record(
        [
            Spawn(2, 0),
            Pickup(3, 0, "mega", "health", 100),
            Pickup(3, 0, "small", "health", 20),
            Pickup(3, 0, "vest", "armor", 50),
            Pickup(4, 0, "shells", "ammo"),
            Pickup(4, 0, "quad", "powerup"),
            Jump(5, 0),
            RoomChange(5, 0, 7),
            DuckBegin(5, 0),
            DuckEnd(6.5, 0),
            Fire(7, 0, "rocket", 4),
            Hurt(7, 1, 0, "rocket", "splash", damage=60),
            Hurt(7, 0, 0, "rocket", "splash", damage=15),
            Fire(8, 0, "rocket"),
            Fire(9, 0, "rail"),
            Hurt(9, 1, 0, "rail", damage=25),
            Kill(9, 1, 0, "rail"),
            Score(9, 0, 1),
            Hurt(12, 0, 2, "shotgun", damage=40),
            Hurt(12, 0, 2, "shotgun", damage=30, armor=20),
            Kill(12, 0, 2, "shotgun"),
            Spawn(14, 0),
            Score(15, 0, 6),
            Kill(20, 0, None),
            Spawn(21, 0),
        ]
    )
    first, second, last = adas(match)
    assert first == pytest.approx(
        {
            "lifespan_s": 10,
            "points": 1,
            "deaths_by_enemy": 1,
            "damage_share/rocket": 0.75,
            "damage_share/rail": 0.25,
            "accuracy/rocket": 0.5,
            "accuracy/rail": 1,
            "damage_dealt": 100,
            "splash_share": 0.75,
            "damage_taken": 105,
            "max_damage_taken": 90,
            "shot_multiplier": 2,
            "room_changes": 1,
            "jumps": 1,
            "crouched_s": 1.5,
            "healing_items": 3,
            "health_value": 60,
            "armor_value": 50,
            "weapon_items": 1,
            "powerup_items": 1,
        }
    )
    assert second == {"lifespan_s": 6, "points": 5, "deaths_by_self": 1}
    assert last == {"lifespan_s": 9, "deaths_by_shutdown": 1}
    assert adas(match, until_s=2.5) == [{"lifespan_s": 0.5, "deaths_by_shutdown": 1}]


def test_a_log_of_kills_alone_still_gives_weapons_points_and_lifespans(record):
    match = record([Kill(3, 1, 0, "rail"), Kill(5, 2, 0, "axe"), Kill(8, 0, 1), Kill(20, 0, 0, "rocket")])
    first, second, _ = adas(match)
    assert (first["lifespan_s"], first["points"], first["damage_share/rail"]) == (8, 2, 0.5)
    assert (second["lifespan_s"], second["points"], second["deaths_by_self"]) == (12, -1, 1)


def test_bots_are_one_class(record):
    people = record([Kill(3, 1, 0), Kill(5, 2, 0)]).people
    assert [label(person) for person in people].count(BOTS) == 2
    assert len({label(person, bots_apart=True) for person in people}) == 3


def test_pooling_outvotes_an_odd_life_and_never_names_the_bots():
    def life(weapon):
        return Life(0, {weapon: 1.0})

    paper = PaperClassifier([("ada", life("rail")), ("bo", life("axe")), (BOTS, life("gun"))] * 5)
    own = [life("axe"), life("rail"), life("rail"), life("gun")]
    assert paper.name_each(own) == ["bo", "ada", "ada", BOTS]
    assert paper.pooled(own) == pytest.approx({"ada": 2 / 3, "bo": 1 / 3}, abs=0.01)
