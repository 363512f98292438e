"""Invented counts and matches, which prove the plumbing and not the accuracy."""

import numpy as np

from sidecar.analysis.identity import IdentityAnalysis
from sidecar.analysis.identity.params import default_params
from sidecar.analysis.identity.profiles import TECHNIQUE
from sidecar.analysis.identity.technique import KINDS, TechniqueModel, technique_of
from sidecar.events import Input, Spawn
from sidecar.messages import Alert
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache
from tests.support.play import messages_of
from tests.support.tracked import tracked_match


def vector(dice, favourite):
    """Holds are the person's own. Stance changes from match to match."""
    holds = dice.multinomial(40, 0.05 + 0.6 * (np.arange(8) == favourite))
    crouched = dice.integers(1, 99)
    counts = {f"fire_hold:{n}": count for n, count in enumerate(holds)}
    return technique_of(counts | {"stance:crouched": crouched, "stance:upright": 100 - crouched})


def test_it_learns_which_kind_tells_and_rejects_a_stranger():
    dice = np.random.default_rng(0)
    people = [[vector(dice, favourite) for _ in range(6)] for favourite in range(6)]
    model = TechniqueModel.fit(people, default_params())
    worth = dict(zip(KINDS, model.worth.sum(axis=0), strict=True))
    assert worth["fire_hold"] > 5 * worth["stance"]

    scores = model.scores(np.array([model.counts(person).sum(axis=0) for person in people]))
    returning, stranger = model.tempered(model.counts([vector(dice, 2), vector(dice, 7)])) @ scores.T
    assert np.flatnonzero(returning > 0).tolist() == [2]
    assert stranger.max() < returning[2] - 3


def test_nothing_is_learned_until_people_have_played_twice():
    dice = np.random.default_rng(0)
    assert TechniqueModel.fit([[vector(dice, favourite)] for favourite in range(6)], default_params()) is None


def tapping(holds, seed):
    start, *events, end = tracked_match(dict.fromkeys(holds, 320), seed)
    for slot, held_s in enumerate(holds.values()):
        for t in range(1, 39):
            events += [Spawn(t, slot)] * (t % 3 == 1)
            events += [Input(t + 0.01, slot, buttons=("fire",)), Input(t + 0.01 + held_s, slot)]
    return [start, *sorted(events, key=lambda event: event.t), end]


def test_trigger_rhythm_names_a_returning_player_in_plain_words():
    holds, state_cache = {"Ada": 0.2, "Bo": 0.3, "Cy": 0.4, "Di": 0.5, "Ed": 0.6}, StateCache()
    options = {"analyses": [IdentityAnalysis(AnalysisSettings())], "periodic": False}
    for seed in range(6):
        messages_of(tapping(holds, seed), Alert, state_cache, **options)
    masked = {name.replace("Ada", "Mask"): held_s for name, held_s in holds.items()}
    (alert,) = messages_of(tapping(masked, 9), Alert, state_cache, **options)
    assert [player.name for player in alert.players] == ["Mask", "Ada"]
    assert TECHNIQUE in alert.evidence["basis"]
    assert "For: fights with the same technique" in alert.reason
    clues = {clue["text"]: clue["weight"] for clue in alert.evidence["clues"]}
    assert clues["each often holds fire for 0.15 to 0.25 seconds"] > 0
