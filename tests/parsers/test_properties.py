from functools import reduce
from operator import or_

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidecar import events as e
from sidecar.parsers import Reader
from tests.parsers.scoreboard import SAMPLES, lines_of, only, scoreboard

DECODER = msgspec.json.Decoder(reduce(or_, e.EVENT_TYPES))
LOGS = [lines_of(path.read_bytes()) for path in SAMPLES]
LOGS.append([msgspec.json.encode(event) for event in Reader().feed(LOGS[0])])
LOGS.append(
    [
        rb"InitGame: \g_gametype\7\gamename\q3urt43",
        b"Warmup:",
        rb"ClientUserinfo: 0 \cl_guid\AB12",
        rb"ClientUserinfoChanged: 0 n\Ann\t\1",
        b"ClientSpawn: 0",
        rb"InitRound: \g_gametype\7",
        b"Hit: 1 0 4 9: Ann hit Bo in the Vest",
        b"Item: 0 team_CTF_blueflag",
        b"Flag: 0 2: team_CTF_redflag",
        b"CTF: 0 1 2: Ann returned the RED flag!",
        b"Award: 0 1: Ann gained the EXCELLENT award!",
        b"saytell: 0 1 Ann: hello",
        b"Exit:^7\x19: hello",
        b"PlayerScore: 0 3: Ann now has 3 points",
        b"red:1  blue:0",
    ]
)
TRAPS = [
    b";",
    b"\\",
    b": ",
    b" killed ",
    b" hit ",
    b" by ",
    b" in the ",
    b"MOD_X",
    b"^7",
    b"\x19: ",
    b"|",
    b"0",
    b"1",
]
TRAPS += [
    b"<world>",
    b"<non-client>",
    b" 0:00 ",
    b"Kill: 0 1 1: ",
    b"K;",
    b";11;0;axis;",
    b"Ann",
    b"Bo",
    b"Exit:",
]

noise = st.binary(max_size=6).map(lambda raw: raw.translate(None, b"\n\r\0"))
traps = st.lists(st.sampled_from(TRAPS) | noise, min_size=1, max_size=6).map(b"".join)
extremes = st.sampled_from([b"9" * 30, b"9" * 5000, b"nan", b"-1", b"1e99", b"x" * 300, b"\xd0" * 300])


@st.composite
def damaged_logs(draw):
    lines = [line for log in draw(st.lists(st.sampled_from(LOGS), min_size=1, max_size=2)) for line in log]
    for _ in range(draw(st.integers(0, 12))):
        at = draw(st.integers(0, len(lines) - 1))
        line = lines[at]
        cut = draw(st.integers(0, len(line)))
        resume = draw(st.integers(cut, len(line)))
        lines[at] = line[:cut] + draw(traps | extremes | st.sampled_from(lines)) + line[resume:]
    return lines[draw(st.integers(0, 6)) :]


@settings(max_examples=300)
@given(damaged_logs() | st.lists(st.binary()))
def test_any_bytes_give_valid_events(lines):
    found = Reader().feed(lines)
    assert [DECODER.decode(msgspec.json.encode(event)) for event in found] == found
    scoreboard(found)


@settings(max_examples=150)
@given(damaged_logs(), st.integers(1, 7))
def test_batches_and_saved_states_change_nothing(lines, size):
    whole, reader, found = Reader(), Reader(), []
    for at in range(0, len(lines), size):
        found += reader.feed(lines[at : at + size])
        reader = Reader(reader.state())
    assert found == whole.feed(lines)
    assert reader.state() == whole.state()


def quake_log(names, fights, chat):
    names = [name.replace(b"\\", b"") for name in names]  # the engine allows none
    yield rb"InitGame: \g_gametype\0\gamename\q3urt43"
    for slot, name in enumerate(names):
        yield b"ClientUserinfoChanged: %d n\\%b\\t\\0" % (slot, name)
    for attacker, victim in fights:
        yield b"say: 2 %b: %b" % (names[2], chat)
        if attacker is None:
            yield b"Kill: 2 %d 6: <non-client> killed %b by MOD_FALLING" % (victim, names[victim])
        else:
            pair = (names[attacker], names[victim])
            yield b"Hit: %d %d 1 9: %b hit %b in the Head" % (victim, attacker, *pair)
            yield b"Kill: %d %d 20: %b killed %b by UT_MOD_G36" % (attacker, victim, *pair)


def cod_log(names, fights, chat):
    players = [b"%d;%d;axis;%b" % (11 + slot, slot, name) for slot, name in enumerate(names)]
    yield rb"InitGame: \g_gametype\dm\gamename\Call of Duty 2"
    for slot, name in enumerate(names):
        yield b"J;%d;%d;%b" % (11 + slot, slot, name)
    for attacker, victim in fights:
        yield b"say;13;2;%b;%b" % (names[2], chat)
        by = b";-1;world;" if attacker is None else players[attacker]
        yield b"K;%b;%b;mp44_mp;50;MOD_MELEE;head" % (players[victim], by)


@pytest.mark.parametrize("write", [quake_log, cod_log])
@settings(max_examples=400)
@given(
    names=st.tuples(*[traps.map(lambda name: name[:31])] * 2),
    fights=st.lists(st.tuples(st.sampled_from([0, 1, 2, None]), st.integers(0, 2)), min_size=1, max_size=8),
    chat=traps | st.sampled_from([line for log in LOGS for line in log]),
)
def test_no_name_or_chat_changes_a_score(write, names, fights, chat):
    found = Reader().feed([b"  1:00 " + line for line in write((b"Ann", *names), fights, chat)])
    assert [(kill.attacker, kill.victim) for kill in only(e.Kill, found)] == fights
    assert only((e.MatchStart, e.MatchEnd, e.Quit, e.Rename, e.PlayStop), found) == found[:1]
    slots = [join.slot for join in only(e.Join, found)]
    assert len(slots) == len(set(slots))


@pytest.mark.parametrize("write", [quake_log, cod_log])
def test_a_fight_cut_anywhere_and_run_into_the_next_blames_nobody_else(write):
    lines = [b"  1:00 " + line for line in write((b"Ann", b"Bo", b"Cy"), [(0, 1), (2, 0)], b"hello")]
    opening, last = lines[:4], lines[-1]
    first = next(line for line in lines if line.startswith((b"  1:00 K;", b"  1:00 Kill")))
    for cut in range(len(first)):
        found = Reader().feed([*opening, first[:cut] + last])
        assert {(kill.attacker, kill.victim) for kill in only(e.Kill, found)} <= {(0, 1), (2, 0)}
        assert {event.name for event in only((e.Join, e.Rename), found)} <= {"Ann", "Bo", "Cy"}
