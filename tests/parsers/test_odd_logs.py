import json

import pytest

from tests.parsers.scoreboard import ODD, read, scoreboard

EXPECTED = json.loads((ODD / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", EXPECTED)
def test_scoreboard_is_exact(case):
    expected = EXPECTED[case]
    kills, deaths = scoreboard(read((ODD / case).read_bytes()))
    assert {name: {"kills": kills[name], "deaths": deaths[name]} for name in expected["players"]} == expected[
        "players"
    ]
    assert kills.total() == expected["total_kills"]
