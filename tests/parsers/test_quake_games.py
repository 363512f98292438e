"""Quake III's relatives."""

import pytest

from sidecar import events as e
from sidecar.parsers import Reader
from tests.parsers.scoreboard import lines_of, only, read
from tests.parsers.test_quake import GUID, KILL, after_joins, enter, log, start

ACCOUNT = GUID.lower()


@pytest.mark.parametrize(
    ("gamename", "gametype", "more", "expected"),
    [
        ("etmain", 2, "", ("enemyterritory", "objective", True)),
        ("legacy", 5, "", ("enemyterritory", "lms", True)),
        ("newmod", 9, r"\protocol\84", ("enemyterritory", "gametype9", True)),
        ("main", 5, r"\version\Wolf 1.41b-MP", ("rtcw", "objective", True)),
        ("osp", 6, r"\protocol\60", ("rtcw", "stopwatch", True)),
        ("basejka", 3, "", ("jediacademy", "duel", False)),
        ("^5JA+ Mod v2.4", 6, "", ("jediacademy", "tdm", True)),
        ("Movie Battles II V1.9", 7, r"\protocol\26", ("moviebattles", "gametype7", None)),
        ("basejk", 5, "", ("jedioutcast", "tdm", True)),
        ("wop", 4, "", ("worldofpadman", "lps", False)),
        ("wop", 5, "", ("worldofpadman", "gametype5", None)),
        ("wop", 8, "", ("worldofpadman", "gametype8", True)),
        ("smokinguns", 5, r"\g_delagHitscan\1", ("smokinguns", "bank_robbery", True)),
        ("unv", "", "", ("unvanquished", "", True)),
        ("base", "", r"\version\tremulous 1.1.0", ("tremulous", "", True)),
        ("sof2mp", "dm", r"\mapname\mp_shop", ("sof2", "ffa", False)),
        ("excessiveplus", 8, r"\version\ioq3+oa 1.36", ("openarena", "elimination", True)),
        ("newmod", 3, r"\version\Q3 1.32c", ("quake3", "tdm", True)),
        ("newgame", 0, r"\version\ioq3 1.36", ("newgame", "gametype0", None)),
        ("newgame", 3, "", ("newgame", "gametype3", None)),
    ],
)
def test_each_game_has_its_own_modes(gamename, gametype, more, expected):
    [first] = read(rf"InitGame: \g_gametype\{gametype}\gamename\{gamename}{more}")
    assert (first.game, first.mode, first.teams) == expected


@pytest.mark.parametrize(
    ("line", "game", "teams"),
    [
        ("Kill: 0 1 9: Ann killed Bo by MOD_MP40", "enemyterritory", True),
        ("Kill: 0 1 3: Ann killed Bo by MOD_SABER", "jediacademy", None),
        ("Kill: 0 MOD_INJECTOR 1", "worldofpadman", None),
        ("Die: 0 1 MOD_RIFLE: Ann^* killed Bo^*", "unvanquished", True),
        ("Die: 0 1 MOD_RIFLE: Ann^7 killed Bo", "tremulous", True),
    ],
)
def test_a_log_that_begins_in_mid_match(line, game, teams):
    first, *_, kill = read(line)
    assert (first.game, first.teams, kill.attacker, kill.victim) == (game, teams, 0, 1)


@pytest.mark.parametrize(
    ("game", "stamp", "seconds"),
    [
        ("legacy", "    2100 ", 2.1),
        ("legacy", "123456750 ", 123456.75),
        ("legacy", "1500000050 ", 1500000.05),
        ("legacy", "  1:05 ", 65),
        ("etpro", "1500000050 ", 1500000050),
        ("etpro", "16:33.29 ", 59609),
        ("basejka", "[2017-07-14] [02:40:00] ", 1.5e9),
        ("basejka", "2017/07/14 02:40:00 ", 1.5e9),
        ("basejka", "[02:40:00] ", 9600),
        ("basejka", "1:05.250 ", 65.25),
    ],
)
def test_stamps(game, stamp, seconds):
    found = read(log(start("baseq3"), stamp + start(game), stamp + KILL))
    assert {event.t for event in found[2:]} == {seconds}


def test_milliseconds_are_known_by_their_width_in_mid_match():
    assert read("   51550 " + KILL)[-1].t == 51.55


@pytest.mark.parametrize(
    ("game", "lines", "account", "bot"),
    [
        ("basejka", [f'ClientConnect: 0 [192.0.2.1:1] ({GUID}) "Ann^7"'], ACCOUNT, False),
        ("basejka", ['ClientConnect: 0 [192.0.2.1:1] (NOGUID) "Ann^7"'], None, False),
        ("basejka", ['ClientConnect: 0 [Bot] (BOT) "Ann^7"'], None, True),
        ("basejka", ["ClientConnect: 0 (Ann^7) [IP: 192.0.2.1:1^7]"], None, False),
        ("unv", [f'ClientConnect: 0 [127.0.0.1] ({"X" * 32}) "^#ff0000Ann^*" "Ann^*" [BOT]'], None, True),
        ("gpp", [f'ClientConnect: 0 [192.0.2.1] ({"X" * 32}) "Ann"'], None, False),
        (
            "wop",
            [f"ClientConnect: 0 {GUID} 192.0.2.1", *[r"ClientUserinfoChanged: 0 n\Ann\t\0"] * 2],
            ACCOUNT,
            False,
        ),
        (
            "sof2mp",
            [f"ClientConnect: 0 - 192.0.2.1:1 [{GUID}]", r"ClientUserinfoChanged: 0 n\Ann\t\0"],
            ACCOUNT,
            False,
        ),
        ("sof2mp", ["ClientConnect: 0 -  []", r"ClientUserinfoChanged: 0 n\Ann\t\0"], None, True),
        (
            "etmain",
            [rf"Userinfo: \ip\192.0.2.1\cl_guid\{GUID}", r"ClientUserinfoChanged: 0 n\^<Ann\t\0"],
            ACCOUNT,
            False,
        ),
        (
            "etmain",
            [r"Userinfo: \ip\localhost\cl_guid\OMNIBOT04", r"ClientUserinfoChanged: 0 n\Ann\t\0"],
            None,
            True,
        ),
        (
            "etmain",
            [r"Userinfo: \ip\192.0.2.1\cl_guid\OMNIBOT04", r"ClientUserinfoChanged: 0 n\Ann\t\0"],
            None,
            False,
        ),
        ("newgame", [rf"ClientUserinfoChanged: 0 n\Ann\t\0\guid\{GUID}"], ACCOUNT, False),
        ("newgame", [r"ClientUserinfoChanged: 0 n\Ann\t\0\id\7"], None, False),
    ],
)
def test_accounts_and_bots(game, lines, account, bot):
    reader = Reader()
    found = reader.feed(lines_of(log(start(game), *lines, "ClientBegin: 0").encode()))
    assert found[1:] == [e.Join(None, 0, "Ann", account, None, bot)]
    assert b"192.0.2" not in reader.state()


def test_an_erased_players_guid_leaves_the_state():
    reader = Reader()
    reader.feed(lines_of(log(start("wop"), f"ClientConnect: 0 {GUID} 192.0.2.1").encode()))
    reader.mask(lambda _slot, _name, account: account == ACCOUNT)
    assert ACCOUNT.encode() not in reader.state()


@pytest.mark.parametrize(
    ("game", "line", "expected"),
    [
        ("basejka", "Kill: 0 41 3: Ann killed reborn by MOD_SABER", []),
        ("basejka", "Kill: 41 1 3: reborn killed Bo by MOD_SABER", [e.Kill(None, 1, None, "saber")]),
        ("newgame", "Kill: 0 200 3: Ann killed turret by MOD_GUN", []),
        ("etmain", "Kill: 1 1 64: Bo killed Bo by MOD_SWITCHTEAM", []),
        ("etmain", "red:1  blue:0", [e.TeamScore(None, "axis", 1), e.TeamScore(None, "allies", 0)]),
        ("baseq3", "Kill: 0 1 99: Ann killed Bo by <bad obituary>", [e.Kill(None, 1, 0)]),
        ("baseq3", "Kill: 0 1 7: Ann killed Bo", [e.Kill(None, 1, 0)]),
        ("baseq3", "Kill: 1022 1 7: <world> killed Bo by ", [e.Kill(None, 1)]),
        ("baseq3", "Kill: 0 1 7: Ann killed B", []),
        ("wop", "Kill: 1022 MOD_LAVA 1", [e.Kill(None, 1, None, "lava")]),
        ("unv", "Die: 0 1 MOD_RIFLE 2 1: Ann^* killed Bo^*; Cy^* assisted", [e.Kill(None, 1, 0, "rifle")]),
        ("unv", "Die: 1022 1 MOD_TURRET: <world>^* killed Bo^*", [e.Kill(None, 1, None, "turret")]),
        ("unv", "ChangeTeam: 0 human: Ann^* switched teams", [e.TeamChange(None, 0, "humans")]),
        (
            "basejka",
            'ChangeTeam: 0 [192.0.2.1:1] (NOGUID) "Ann^7" RED -> BLUE',
            [e.TeamChange(None, 0, "blue")],
        ),
        ("basejka", 'ClientRename: 0 [192.0.2.1:1] (NOGUID) "Ann^7" -> "Cy^7"', [e.Rename(None, 0, "Cy")]),
        ("smokinguns", r"ClientUserinfoChanged: 0 n\Ann\t\4", []),
    ],
)
def test_lines(game, line, expected):
    assert after_joins(line, game=game) == expected


def test_a_big_server_has_players_in_high_slots():
    found = read(log(start("baseq3", more=r"\sv_maxclients\128"), "Kill: 0 100 1: Ann killed Bo by MOD_BFG"))
    assert found[-1] == e.Kill(None, 100, 0, "bfg")


@pytest.mark.parametrize(("next_mode", "team"), [(6, "red"), (8, None)])
def test_jedi_academy_keeps_teams_while_the_mode_stays(next_mode, team):
    back = [f'ClientConnect: 0 [192.0.2.1:1] ({GUID}) "Ann^7"', "ClientBegin: 0"]
    found = read(log(start("basejka", 6), enter(0, "Ann", 1), start("basejka", next_mode), *back))
    assert only(e.Join, found)[-1].team == team
