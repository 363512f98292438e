import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sidecar
from sidecar.alert_kinds import KINDS, bystanders, without_players
from tests.support.command import native
from tests.support.invented import NAMES, free_for_all

# The worked example of CONTRIBUTING.md: one entry in alert_kinds.py, and one new file.
EVIDENCE = '''
class RampageEvidence(AlertEvidence):
    """One player's kills in a match, against those of the next best."""

    kills: int
    next_best_kills: int = Field(title="kills of the next best")
    next_best: Player | None = None
'''
ENTRY = """
        AlertKind(
            "rampage",
            AnalysisEntry("rampage", "sidecar.analysis.rampage:RampageAnalysis", "rampages"),
            RampageEvidence,
            "Rampage",
            "One player has more kills than anyone else.",
            "Someone has to win.",
        ),
"""
ANALYSIS = '''
"""Raises `rampage` on whoever has the most kills in a match."""

from sidecar.alert_kinds import RampageEvidence
from sidecar.analysis.protocol import AnalysisResult, Finding, MatchSnapshot
from sidecar.settings import AnalysisSettings


class RampageAnalysis:
    extractors = ()
    aggregates = ()

    def __init__(self, settings: AnalysisSettings) -> None:
        """No setting applies."""

    def estimate(self, snapshot: MatchSnapshot) -> AnalysisResult:
        return AnalysisResult()

    def conclude(self, snapshot: MatchSnapshot) -> AnalysisResult:
        ranked = sorted(snapshot.members, key=lambda member: -member.session.kills)
        if len(ranked) < 2:
            return AnalysisResult()
        best, second = ranked[:2]
        evidence = RampageEvidence(
            kills=best.session.kills, next_best_kills=second.session.kills, next_best=second.player
        )
        reason = f"{best.player.name} had {evidence.kills} kills."
        return AnalysisResult(findings=[Finding("rampage", [best.player], 0.9, reason, evidence)])
'''
ANNOUNCE = """
import sys
from sidecar.messages import Alert
from sidecar.notify import Announcement, hooks_in
from sidecar.settings import Settings

(hook,) = hooks_in(Settings(discord={"url": "https://discord.com/api/webhooks/1/x", "kinds": ["rampage"]}))
print(hook.body(Announcement("alert", Alert.model_validate_json(sys.argv[1]), None))["embeds"][0]["title"])
"""


def test_a_new_kind_and_its_analysis_are_one_entry_and_one_file(tmp_path):
    package = tmp_path / "sidecar"
    shutil.copytree(Path(sidecar.__file__).parent, package)
    table = package / "alert_kinds.py"
    start = "KINDS = {\n    kind.name: kind\n    for kind in (\n"
    table.write_text(table.read_text("utf-8").replace(start, EVIDENCE + start + ENTRY), "utf-8")
    (package / "analysis/rampage.py").write_text(ANALYSIS)
    (tmp_path / "game.jsonl").write_bytes(native(free_for_all(1, NAMES)))

    def python(*args):
        env = os.environ | {"SIDECAR_ANALYSIS__ENABLED": '["rampage"]', "PYTHONPATH": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, *args], cwd=tmp_path, env=env, capture_output=True, encoding="utf-8", check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    published = map(json.loads, python("-m", "sidecar", "replay", "game.jsonl", "--json").splitlines())
    (alert,) = [each["payload"] for each in published if each["topic"] == "sidecar/game/alerts/rampage"]
    evidence = alert["evidence"]
    assert evidence["kills"] >= evidence["next_best_kills"] > 0

    python("-m", "sidecar", "replay", "game.jsonl", "--html", "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Someone has to win." in page
    assert f"<dt>kills of the next best</dt><dd><bdi>{evidence['next_best_kills']}</bdi>" in page
    assert f"<dt>next best</dt><dd><bdi>{evidence['next_best']['name']}</bdi>" in page

    assert python("-c", ANNOUNCE, json.dumps(alert)).strip() == "Possible rampage"
    schemas = json.loads(python("-m", "sidecar", "asyncapi"))["components"]["schemas"]
    assert schemas["RampageEvidence"]["required"] == ["kills", "next_best_kills"]


def test_players_are_found_and_removed_at_any_depth():
    ada, bo = ({"id": name.lower(), "name": name, "verified": True} for name in ("Ada", "Bo"))
    evidence = {"runner_up": ada, "clues": [{"friends": [ada, bo], "worth": 3}]}
    assert [each["id"] for each in bystanders(evidence)] == ["ada", "ada", "bo"]
    assert without_players(evidence, {"ada"}) == {"runner_up": None, "clues": [{"friends": [bo], "worth": 3}]}


RELEASED = json.loads(Path(__file__).with_name("released_evidence.json").read_text("utf-8"))


@pytest.mark.parametrize(("kind", "evidence"), RELEASED)
def test_evidence_of_the_first_release_is_read_whole(kind, evidence):
    read = KINDS[kind].evidence.model_validate(evidence).as_json()
    assert {name: read[name] for name in evidence} == evidence
