import lzma
import re

import msgspec
import pytest

from sidecar import events as e
from sidecar.errors import SidecarError
from sidecar.parsers import Reader
from sidecar.parsers.reader import MAX_SHAPES
from tests.parsers.scoreboard import ODD, lines_of, read, scoreboard
from tests.support import needs

NATIVE_KILL = b'{"t": 1, "type": "kill", "victim": 1, "attacker": 0}'


@pytest.mark.parametrize(
    ("line", "parser", "game"),
    [
        (b" 3:00 Kill: 0 1 1: Ann killed Bo by MOD_SHOTGUN", "quake3", "quake3"),
        (b" 3:00 Kill: 0 1 19: Ann killed Bo by UT_MOD_LR300", "quake3", "urbanterror"),
        (b" 3:00 K;0;1;;Bo;0;0;;Ann;mp44_mp;9;MOD_MELEE;head", "cod", "cod2"),
        (NATIVE_KILL, "native", "unknown"),
    ],
)
def test_a_log_may_begin_in_mid_match_after_noise(line, parser, game):
    reader = Reader()
    assert reader.feed([b"execing default.cfg", b"", b"----- FS_Startup -----"] * 5000) == []
    assert reader.parser is None
    found = reader.feed([line])
    assert [type(event) for event in found] == [e.MatchStart, e.Join, e.Join, e.Kill]
    assert (reader.parser, found[0].game, reader.lines, reader.unknown) == (parser, game, 10001, 5000)


def test_logs_of_different_games_may_follow_each_other():
    logs = [(ODD / name).read_bytes() for name in ("q3-rename.log", "cod-crlf.log", "urt-team-change.log")]
    assert scoreboard(read(b"".join(logs)))[0].total() == 14


def test_a_stray_line_does_not_change_the_parser():
    reader = Reader()
    reader.feed([b"Kill: 0 1 1: Ann killed Bo by MOD_SHOTGUN"])
    assert reader.feed([NATIVE_KILL, b"J;0;0;Cy"]) == []
    assert (reader.parser, reader.unknown) == ("quake3", 2)


def test_bad_native_lines_are_counted():
    reader = Reader()
    bad = [b'{"t": 1, "type": "jump", "slot": -1}', b'{"t": 1, "type": "dance"}', b'{"t": 1, "ty', b"\xff"]
    bad.append(b'{"t": 1, "type": "match-end", "x": ' + b"[" * 100_000)
    join = b'{"t": 0, "type": "join", "slot": 0, "name": "Ann", "account": "STEAM_0:1:2"}'
    assert reader.feed([join, *bad]) == [e.Join(0, 0, "Ann", "[u:1:5]")]
    assert reader.unknown == len(bad)
    assert reader.unknown_shapes["an event with a wrong or missing `slot`"] == 1


def test_shapes_are_bounded_and_hold_no_player_text():
    reader = Reader()
    reader.feed([rb"InitGame: \g_gametype\0"])
    for n in range(2000):
        rare = f"{n:b}".replace("0", "(").replace("1", ")").encode()
        reader.feed([b"  0:10 Taunt: Ann says boo", b"Ann: boo", rare])
    assert len(reader.unknown_shapes) <= MAX_SHAPES
    assert reader.unknown_shapes["Taunt:"] > 1900
    assert not re.search("Ann|boo", "".join(reader.unknown_shapes))


@pytest.mark.parametrize(
    ("state", "cause"), [(b"\xc1", "damaged"), (msgspec.msgpack.encode({"version": 9}), "version 9")]
)
def test_a_state_that_cannot_be_used_is_refused(state, cause):
    with pytest.raises(SidecarError, match=cause):
        Reader(state)


@pytest.mark.corpus
@pytest.mark.parametrize("community", ["cod2-friends", "cod4-clan", "openarena-office", "urbanterror-league"])
def test_real_logs_are_understood(community):
    data = lzma.decompress((needs.corpus() / "communities" / community / "games.log.xz").read_bytes())
    written = re.findall(rb"Kill: (\d\d?) (?!\1 )\d+ |K;\w*;(\d+);[^;]*;[^;]*;\w*;(?!\2;)\d+;", data)
    reader = Reader()
    kills, _ = scoreboard(reader.feed(lines_of(data)))
    assert kills.total() == pytest.approx(len(written), rel=0.001)
    assert reader.unknown < reader.lines / 1000


def test_native_numbers_may_be_spelled_loosely_but_stay_finite():
    assert read('{"t": "1.5", "type": "join", "slot": 2.0, "name": "7"}') == [e.Join(1.5, 2, "7")]
    assert read('{"t": "nan", "type": "match-end"}\n{"t": 0, "type": "quit", "slot": 2.5}') == []
