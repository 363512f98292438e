from sidecar.settings import AnalysisSettings
from tests.support.command import native
from tests.support.regulars import history
from tools.identity_thresholds import LinkTrial, alias_trials, left_out, linked


def test_a_community_has_no_say_in_its_own_threshold():
    easy = [LinkTrial(True, 0.1)] * 38 + [
        LinkTrial(True, 0.595),
        LinkTrial(True, 0.99),
        LinkTrial(False, 0.9),
    ]
    hard = [LinkTrial(True, 0.795)] * 4 + [LinkTrial(False, 0.7), LinkTrial(False, 0.55)]
    assert list(left_out({"easy": easy, "hard": hard})) == [
        "  easy: the others choose 0.80, which catches 1 of 1 and links 1 of 40 strangers",
        "  hard: the others choose 0.60, which catches 1 of 2 and links 4 of 4 strangers",
        "  all together choose 0.80",
    ]


def test_a_wrong_guess_accuses_a_stranger_but_catches_nobody():
    assert LinkTrial.of([(0.9, False), (0.6, False)], stranger=True).p == 0.9
    assert LinkTrial.of([(0.9, False), (0.6, True)], stranger=False).p == 0.6


def test_every_disguise_is_tried_once_as_a_stranger_and_thrice_as_a_regular(tmp_path):
    (tmp_path / "log").write_bytes(native(history(10)))
    trials = list(alias_trials(tmp_path / "log", AnalysisSettings(enabled=["identity"]), {}))
    assert linked(trials, 0.75, strangers=True) == (0, 6)
    assert linked(trials, 0.75, strangers=False) == (18, 18)
