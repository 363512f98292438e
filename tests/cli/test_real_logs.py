"""Real logs through the whole pipeline, which the parsers' own tests stop short of."""

import json
from collections import Counter
from pathlib import Path

import pytest

from sidecar.messages import MatchSummary
from sidecar.pipeline import Pipeline
from sidecar.replay import drive
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache
from tests.support import needs


def check_scoreboards(folder):
    cases = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    assert cases
    for case, expected in cases.items():
        totals = {"kills": Counter(), "deaths": Counter()}
        for step in drive([folder / case], Pipeline(AnalysisSettings(period_s=300), StateCache())):
            summaries = [each.message for each in step.publications if isinstance(each.message, MatchSummary)]
            for line in (line for summary in summaries for line in summary.players):
                totals["kills"][line.name] += line.kills
                totals["deaths"][line.name] += line.deaths
        for name, wanted in expected.get("players", {}).items():
            assert {key: totals[key][name] for key in wanted} == wanted, (case, name)
        assert totals["kills"].total() == expected.get("total_kills", totals["kills"].total()), case


def test_odd_logs_give_their_scoreboards():
    check_scoreboards(Path(__file__).parents[1] / "parsers" / "odd")


@pytest.mark.corpus
def test_source_logs_give_their_scoreboards():
    check_scoreboards(needs.corpus() / "source")
