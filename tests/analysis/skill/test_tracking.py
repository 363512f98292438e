from sidecar.analysis.skill import SkillAnalysis
from sidecar.analysis.skill.model import Calibration, Curve, Part, RapidModel
from sidecar.events import Move
from sidecar.messages import Skill
from sidecar.settings import AnalysisSettings
from tests.support.play import messages_of
from tests.support.tracked import tracked_match

EVENTS = tracked_match({"Slow": 100, "Fast": 400}, 0)


def rate(events, model=None):
    analyses = [SkillAnalysis(AnalysisSettings(), model)]
    return {m.player.name: m for m in messages_of(events, Skill, analyses=analyses, periodic=False)}


def test_a_servers_own_model_reads_movement_and_says_so():
    part = Part((Curve("speed", (0, 500), (-1, 1)),), Calibration(1, 1, 10))
    rated = rate(EVENTS, RapidModel(1, {"input": part}))
    assert rated["Fast"].rating > 25 > rated["Slow"].rating
    assert rated["Fast"].basis == ["movement", "results"]


def test_a_model_that_cannot_read_movement_gains_no_confidence_from_it():
    tracked, plain = rate(EVENTS)["Fast"], rate([e for e in EVENTS if not isinstance(e, Move)])["Fast"]
    assert (tracked.rating, tracked.sigma, tracked.basis) == (plain.rating, plain.sigma, plain.basis)
