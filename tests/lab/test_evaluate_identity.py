"""On simulated matches, which prove the plumbing and not the accuracy."""

import re
from collections import Counter
from statistics import fmean

import pytest
from click.testing import CliRunner

from sidecar.cli.evaluate import evaluate
from sidecar.lab.identity import evaders, scores
from sidecar.lab.identity import evaluation as identity_evaluation
from sidecar.lab.identity.alerts import disguises, measure_handovers, measure_links, players_of
from sidecar.lab.identity.scores import Method, Trial
from sidecar.lab.recorded import branched, play_again, read_matches
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache
from tests.support import needs, regulars
from tests.support.command import native

NAMES = ["[bold]Ada[/x]", r"$\frac{$", "Cy\x1b[2J", ":smile:", "東京", "_Flo"]


def run(folder, events, *options):
    (folder / "log").write_bytes(native(events))
    arguments = ["identity", str(folder / "log"), *map(str, options)]
    return CliRunner().invoke(evaluate, arguments, catch_exceptions=False).stdout


def trial(truth, **chances):
    return Trial(truth, 3, 60.0, (chances, {}))


def test_scores_as_worked_out_by_hand():
    trials = [trial("a", a=0.9, b=0.1), trial("b", a=0.5, b=0.3), trial("c"), trial(None, c=0.9)]
    assert [scores.top(trials[:3], Method.OURS, guesses) for guesses in (1, 3)] == [(1, 3), (2, 3)]
    # The true pairs score 0.9, 0.3 and 0; the false ones 0.9, 0.5, 0.1 and six times 0.
    assert scores.verification_auc(trials, Method.OURS) == pytest.approx((8.5 + 7 + 3) / 27)
    assert scores.calibration_error(scores.reliability(trials, Method.OURS)) == pytest.approx(
        (0.5 + 2 * 0.4) / 3
    )


def test_regulars_are_recognised_and_strangers_are_never_offered(tmp_path):
    (tmp_path / "log").write_bytes(native(regulars.history(10)))
    settings = AnalysisSettings(period_s=30)
    [found] = identity_evaluation.evaluate(list(read_matches([tmp_path / "log"], settings)), settings)
    assert (found.learned, found.tried, len(found.one_match), len(found.in_a_row)) == (7, 3, 18, 6)
    assert (len(found.links.caught), len(found.links.accused)) == (18, 6)
    assert any(found.links.caught)
    assert all(found.links.right)
    for method in Method:
        for trials in (found.after_s[120], found.one_match, found.in_a_row):
            assert scores.top(trials, method, 1).percent > 80
        assert {player for each in found.in_a_row for player in each.chances[method]} <= set(found.names)
        for half in (found.among_strangers[:18], found.among_strangers[18:]):
            learned = {each.truth for each in half} - {None}
            assert len(learned) == 3
            assert {player for each in half for player in each.chances[method]} == learned


def test_staged_handovers_show_and_owners_are_not_doubted(tmp_path):
    (tmp_path / "log").write_bytes(
        native(regulars.history(6) + regulars.match(regulars.REGULARS, 9, turns=900))
    )
    settings, known = AnalysisSettings(enabled=["identity"], window_s=450), StateCache()
    *past, last = read_matches([tmp_path / "log"], settings)
    list(play_again(past, settings, known))
    found = measure_handovers([last], settings, known, [person.id for person in last.people])
    assert len(found.handed_over) == len(found.untouched) == 6
    assert max(found.handed_over) < 0.5 < min(found.untouched)


@pytest.mark.corpus
@pytest.mark.parametrize(
    ("community", "named", "linked"), [("cod2-friends", 0.62, 0.22), ("urbanterror-league", 0.54, 0.01)]
)
def test_people_are_recognised_as_well_as_the_manual_says(community, named, linked):
    """The floors lie a few trials under what `sidecar evaluate identity` prints."""
    settings, known = AnalysisSettings(enabled=["identity"], behaviour_only=True), StateCache()
    matches = list(read_matches([needs.corpus() / "communities" / community / "games.log.xz"], settings))
    cut = int(len(matches) * identity_evaluation.LEARNED_SHARE)
    played = Counter(
        p.id for match, _ in play_again(matches[:cut], settings, known) for _, p in players_of(match)
    )
    people = [player for player, n in played.most_common() if n >= identity_evaluation.REGULAR_MATCHES]
    worn = [each for each in disguises(matches[cut:], settings, branched(known)) if each.person in people]
    assert fmean(bool(each.guess) and each.guess.candidates[0].id == each.person for each in worn) >= named
    links = measure_links(matches[cut:], settings, known, people)
    assert fmean(links.caught) >= linked
    assert fmean(links.accused) <= 0.06


@pytest.mark.corpus
def test_evaders_are_caught_as_often_as_the_manual_says():
    settings = AnalysisSettings(enabled=["identity"])
    log = needs.corpus() / "communities" / "urbanterror-league" / "games.log.xz"
    found = evaders.stage_evaders(list(read_matches([log], settings)), settings)
    for disguise, floor in zip(evaders.DISGUISES, (0.9, 0.8, 0.5), strict=True):
        assert fmean(("watchlist", n.person) in n.links for n in found if n.disguise == disguise) >= floor
    assert fmean(bool(n.links) for n in found if n.disguise == evaders.STRANGER) <= 0.05


def test_staged_evaders_are_known_and_staged_strangers_are_not(tmp_path):
    (tmp_path / "log").write_bytes(native(regulars.history(10)))
    settings = AnalysisSettings(enabled=["identity"])
    found = evaders.stage_evaders(list(read_matches([tmp_path / "log"], settings)), settings)
    assert Counter(n.disguise for n in found) == {
        evaders.NEAR_NAME: 12,
        evaders.NEW_NAME: 6,
        evaders.STRANGER: 18,
    }
    for each in found:
        is_known = each.disguise != evaders.STRANGER
        assert {each.person in guess.people for guess in each.guesses} == {is_known}
        assert each.links == ({("watchlist", each.person)} if is_known else set())


def test_later_matches_teach_nothing_and_names_stay_text(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(scores, "MIN_TRIALS", 10)
    monkeypatch.setattr(scores, "MIN_TO_CALIBRATE", 10)
    monkeypatch.setenv("SIDECAR_ANALYSIS__PERIOD_S", "30")
    events = regulars.history(7, dict(zip(NAMES, range(6), strict=True)))
    for seed in range(7, 10):
        events += regulars.match(dict(zip(NAMES, [1, 2, 3, 0, 4, 5], strict=True)), seed)
    said = run(tmp_path, events, "--out", tmp_path / "plots")
    assert re.search(r"1 match +18 +33% +\d+% +0% +33%", said)
    assert all(name in said for name in (NAMES[0], NAMES[1], "Cy[2J", NAMES[3]))
    assert "\x1b" not in said
    assert [path.read_bytes()[:4] for path in (tmp_path / "plots").iterdir()] == [b"\x89PNG"] * 4


@pytest.mark.parametrize(
    ("matches", "complaint"),
    [
        (1, "too few regulars, with 3 learned matches each (0; it takes 4)"),
        (5, "After 1 match: too few trials (12;"),
    ],
)
def test_a_small_log_says_so(tmp_path, matches, complaint):
    pytest.importorskip("matplotlib")
    said = run(tmp_path, regulars.history(matches), "--out", tmp_path / "plots")
    assert complaint in said
    assert "top-1" not in said
    assert "too small for any plot" in said
