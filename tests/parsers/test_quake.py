import pytest

from sidecar import events as e
from sidecar.parsers import Reader
from tests.parsers.scoreboard import lines_of, only, read, scoreboard

GUID = "5D24" * 8
KILL = "Kill: 0 1 7: Ann killed Bo by MOD_ROCKET_SPLASH"


def start(game="baseoa", gametype=0, more=""):
    return rf"InitGame: \g_gametype\{gametype}\mapname\Arena\gamename\{game}{more}"


def enter(slot, name, team=0, more=""):
    userinfo = rf"ClientUserinfoChanged: {slot} n\{name}\t\{team}{more}"
    return log(f"ClientConnect: {slot}", userinfo, f"ClientBegin: {slot}")


def log(*lines):
    return "\n".join(lines)


def after_joins(*lines, game="baseoa", gametype=4):
    return read(log(start(game, gametype), enter(0, "Ann", 1), enter(1, "Bo", 2), *lines))[3:]


@pytest.mark.parametrize(
    ("stamp", "seconds"),
    [
        ("", None),
        ("  1:05 ", 65),
        ("1000:06", 60006),
        ("1:02:03 ", 3723),
        ("12.5 ", 12.5),
        ("1500000000|", 1.5e9),
        (" 23  0:07 ", 7),
        ("150001500000000|", 1.5e9),
        ("]\b \b", None),
        ("2017-07-14T02:40:00.123456789Z ", 1.5e9),
    ],
)
def test_stamps(stamp, seconds):
    [first] = read(stamp + start())
    assert first.t == seconds
    assert first.date == (seconds if seconds == 1.5e9 else None)


@pytest.mark.parametrize(
    ("game", "gametype", "expected"),
    [
        ("baseq3", 1, ("quake3", "duel", False)),
        ("osp", "= 3", ("quake3", "tdm", True)),
        ("cpma", 7, ("quake3", "gametype7", None)),
        ("cpma", -1, ("quake3", "gametype-1", None)),
        ("baseoa", 10, ("openarena", "lms", False)),
        ("q3ut4", 4, ("urbanterror", "ts", True)),
        ("q3urt43", 7, ("urbanterror", "ctf", True)),
    ],
)
def test_game_and_mode(game, gametype, expected):
    [first] = read(start(game, gametype, r"\g_timestamp\2017-07-14 02:40:00"))
    assert (first.game, first.mode, first.teams) == expected
    assert (first.map, first.date) == ("arena", 1.5e9)


def test_joins_carry_account_team_and_bot():
    found = read(
        log(
            start(gametype=4),
            enter(0, "^1Ann", 3, rf"\id\{GUID}"),
            enter(1, "Bo", 2, r"\skill\ 2.00\id" + "\\"),
        )
    )
    assert found[1:] == [
        e.Join(None, 0, "Ann", GUID.lower(), e.SPECTATOR),
        e.Join(None, 1, "Bo", None, "blue", True),
    ]


def test_a_person_cannot_pass_for_a_bot_and_leaves_no_secret_in_the_state():
    userinfo = rf"ClientUserinfo: 0 \ip\192.0.2.7:27960\password\hunter2\skill\4\name\skill\cl_guid\{GUID}"
    reader = Reader()
    found = []
    for line in lines_of(log(start("q3urt43"), userinfo, enter(0, "skill"), "say: 0 skill: psst").encode()):
        found += reader.feed([line])
        assert not any(secret in reader.state() for secret in (b"192.0.2", b"hunter2", b"psst"))
    assert found[1:] == [e.Join(None, 0, "skill", GUID.lower()), e.Chat(None, 0)]


def test_a_rename_is_told_from_a_newcomer():
    assert after_joins(r"ClientUserinfoChanged: 0 n\Annie\t\2") == [
        e.Rename(None, 0, "Annie"),
        e.TeamChange(None, 0, "blue"),
    ]
    assert after_joins(enter(0, "Cy", 1)) == [e.Join(None, 0, "Cy", None, "red")]
    assert after_joins("Kill: 0 1 1: Cy killed Bo by MOD_SHOTGUN")[0] == e.Join(None, 0, "Cy")


def test_a_crash_leaves_nobody_seated():
    assert after_joins(start())[:3] == [e.MatchEnd(None), e.Quit(None, 0), e.Quit(None, 1)]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (KILL, [e.Kill(None, 1, 0, "rocket", "splash")]),
        (KILL + "|1;2;3 -4;5;6", [e.Kill(None, 1, 0, "rocket", "splash", "", None, (1, 2, 3), (-4, 5, 6))]),
        ("Kill: 1022 1 16: <world> killed Bo by MOD_LAVA", [e.Kill(None, 1, None, "lava")]),
        ("Kill: 0 1 7: An  0:31 Kill: 1 0 10: Bo killed Ann by MOD_RAILGUN", []),
        ("Item: 0 item_armor_shard", [e.Pickup(None, 0, "item_armor_shard", "armor", 5)]),
        ("Item: 9 item_quad", []),
        ("Award: 1 2: Bo gained the IMPRESSIVE award!", [e.Award(None, 1, "impressive")]),
        ("PlayerScore: 1 -2: Bo now has -2 points", [e.Score(None, 1, -2)]),
        ("score: 15  ping: 2  client: 0 Ann", [e.Score(None, 0, 15)]),
        ("red:5  blue:1", [e.TeamScore(None, "red", 5), e.TeamScore(None, "blue", 1)]),
        ("CTF: 0 2 0: Ann got the BLUE flag!", [e.FlagSteal(None, 0)]),
        ("CTF: 0 2 1: Ann captured the BLUE flag!", [e.FlagCapture(None, 0)]),
        ("CTF: 1 1 3: Bo fragged RED's flag carrier!", [e.FlagDropped(None, "blue")]),
        ("CTF: -1 2 2: The BLUE flag was returned!", [e.FlagReturned(None, "blue")]),
        ("sayteam: Bo: Ann: hello", [e.Chat(None, 1, "team")]),
        ("tell: Bo to Ann: hello", [e.Chat(None, 1, "private", 0)]),
    ],
)
def test_openarena_lines(line, expected):
    assert after_joins(line) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "Hit: 1 0 9 8: Ann hit Bo in the Left Upper Leg",
            [e.Hurt(None, 1, 0, "lr300", "", "left_upper_leg")],
        ),
        ("Kill: 0 1 19: Ann killed Bo by UT_MOD_LR300", [e.Kill(None, 1, 0, "lr300")]),
        ("ClientSpawn: 1", [e.Spawn(None, 1)]),
        (
            "Item: 1 team_CTF_redflag",
            [e.Pickup(None, 1, "team_ctf_redflag", "objective"), e.FlagSteal(None, 1)],
        ),
        ("Flag: 1 0: team_CTF_redflag", [e.FlagDropped(None, "red")]),
        ("Flag: 1 2: team_CTF_blueflag", [e.FlagCapture(None, 1)]),
        ("Flag Return: RED", [e.FlagReturned(None, "red")]),
        ("saytell: 1 0 Bo: hello", [e.Chat(None, 1, "private", 0)]),
    ],
)
def test_urban_terror_lines(line, expected):
    assert after_joins(line, game="q3urt43", gametype=7) == expected


def test_a_warm_up_does_not_count():
    found = read(log(start("q3urt43", 4), "Warmup:", KILL, r"InitRound: \g_gametype\4", KILL))
    assert scoreboard(found)[0] == {"Ann": 1}
    assert len(only(e.RoundStart, found)) == 1


def test_the_consoles_echo_of_chat_is_no_event():
    found = after_joins(enter(2, "Exit:"), "say: Exit:: bye", "Exit:^7\x19: bye", KILL)
    assert [type(event) for event in found] == [e.Join, e.Chat, e.Kill]


def test_names_that_cannot_be_told_apart_are_credited_to_nobody():
    found = read(log(start(), "Kill: 0 1 1: Ann killed Bo killed Cy by MOD_SHOTGUN"))
    assert [join.name for join in only(e.Join, found)] == ["", ""]
    assert len(only(e.Kill, found)) == 1
