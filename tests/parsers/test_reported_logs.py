"""Each log is a fault that was once reported. Its `note` says what is right."""

import json
from collections import Counter

import pytest

from sidecar.messages import MatchSummary
from tests.parsers.scoreboard import REPORTED, read
from tests.support.play import messages_of

EXPECTED = json.loads((REPORTED / "expected.json").read_text(encoding="utf-8"))
PROSE = {"why", "oracle", "note"}


@pytest.mark.parametrize("log", sorted(REPORTED.glob("*.log")), ids=lambda log: log.stem)
def test_the_match_messages_are_right(log):
    expected = {key: value for key, value in EXPECTED[log.name].items() if key not in PROSE}
    matches = messages_of(read(log.read_bytes()), MatchSummary)
    lines = [line for match in matches for line in match.players]
    kills, deaths, kills_by_id = Counter(), Counter(), Counter()
    for line in lines:
        kills[line.name] += line.kills
        deaths[line.name] += line.deaths
        kills_by_id[line.id] += line.kills
    found = {
        "players": {name: {"kills": kills[name], "deaths": deaths[name]} for name in kills},
        "total_kills": kills.total(),
        "kills_sorted": sorted((+kills_by_id).values(), reverse=True),
        "matches": len(matches),
        "people": len({line.id for line in lines if not line.bot}),
        "bots": sorted({line.name for line in lines if line.bot}),
        "has_teams": matches[-1].has_teams,
        "seconds": round(sum(match.t for match in matches)),
    }
    assert {key: found[key] for key in expected} == expected
