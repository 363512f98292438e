"""The test server does what it is told, and keeps to itself."""

import re

import pytest

from tests.support.openarena import Bot, GameType, Match, playing

pytestmark = pytest.mark.arena


def test_plays_each_match_with_its_own_bots_and_quits(tmp_path):
    rivals = [Bot("Sarge", 5), Bot("Major", 2, name="Two Words")]
    sides = [Bot("Liz", team="blue"), Bot("Merman", team="red")]
    matches = [
        Match("aggressor", rivals, minutes=1),
        Match("oa_dm1", sides, GameType.TEAM_DEATHMATCH, minutes=0, frag_limit=1),
    ]
    with playing(tmp_path, matches, fast=True) as arena:
        arena.finish()

    def cast(log):
        return set(re.findall(r" n\\(.+?)\\t\\(\d)\\.*\\skill\\ *(\d)", log))

    _, first, second = arena.log.read_text().split("InitGame:")
    assert cast(first) == {("Sarge", "0", "5"), ("Two Words", "0", "2")}
    assert cast(second) == {("Liz", "2", "4"), ("Merman", "1", "4")}
    assert re.findall(r"\\mapname\\(\w+)", first + second) == ["aggressor", "oa_dm1"]
    assert re.findall(r"Exit: (\w+)", first + second) == ["Timelimit", "Fraglimit"]


def test_keeps_to_loopback_and_is_stopped_when_a_test_fails(tmp_path):
    with pytest.raises(KeyError), playing(tmp_path, [Match("oa_dm1", [Bot("Sarge")])]) as arena:  # noqa: PT012
        arena.wait_for("ClientBegin")
        assert arena.running
        raise KeyError

    assert not arena.running
    assert re.findall(r"Opening IP6? socket: (\S+)", arena.console()) == [f"127.0.0.1:{arena.port}"]
    assert re.findall(r'sv_master\d "(.*)"', arena.console()) == [""] * 5
