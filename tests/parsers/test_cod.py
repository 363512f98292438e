import pytest

from sidecar import events as e
from sidecar.messages import MatchSummary
from sidecar.parsers import Reader
from tests.parsers.scoreboard import only, read
from tests.support.play import messages_of

BLOW = "ak47_mp;55;MOD_RIFLE_BULLET;torso_upper"
KILL = f"K;22;1;axis;Bo;11;0;allies;Ann;{BLOW}"


def start(gametype="war", level="mp_crash", game="Call of Duty 4"):
    return rf"InitGame: \g_gametype\{gametype}\gamename\{game}\mapname\{level}"


def play(*lines):
    return read("\n".join(lines))


def after_a_kill(*lines):
    return play(start(), KILL, *lines)[4:]


@pytest.mark.parametrize(
    ("name", "game"),
    [
        ("Call of Duty", "cod1"),
        ("CoD:United Offensive", "coduo"),
        ("Call of Duty 2", "cod2"),
        ("Call of Duty 4", "cod4"),
        ("Call of Duty 4 - Modern Warfare", "cod4"),
        ("Call of Duty: World at War", "cod5"),
    ],
)
def test_game(name, game):
    assert play(start(game=name)) == [e.MatchStart(None, game, "mp_crash", "tdm", True)]


def test_free_for_all_has_no_teams():
    assert play(start("dm"), KILL)[1:3] == [e.Join(None, 1, "Bo", "22"), e.Join(None, 0, "Ann", "11")]
    assert [join.team for join in only(e.Join, play(start(), KILL))] == ["axis", "allies"]


def test_rounds_are_one_match():
    one_round = [start("sd"), "J;11;0;Ann", KILL]
    found = play(*one_round, "ShutdownGame:", *one_round, "ExitLevel: executed", "ShutdownGame:", start("sd"))
    marks = only((e.MatchStart, e.RoundStart, e.MatchEnd), found)
    assert [type(mark) for mark in marks] == [e.MatchStart, e.RoundStart, e.MatchEnd, e.MatchStart]
    assert len(only(e.Join, found)) == 2


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("5:00 " + start("sd"), "7:00 " + start("sd", "mp_bog")),
        ("5:00 " + start("sd"), "0:00 " + start("sd")),
        ("5:00 " + start("dm"), "7:00 " + start("dm")),
    ],
)
def test_a_restart_that_is_no_round_is_a_new_match(first, second):
    assert [type(event) for event in play(first, "6:00 ShutdownGame:", second)] == [
        e.MatchStart,
        e.MatchEnd,
        e.MatchStart,
    ]


def test_fights_long_after_the_end_are_another_match():
    over = ("0:00 " + start(), "5:00 ExitLevel: executed")
    assert len(only(e.MatchStart, play(*over, "5:02 " + KILL))) == 1
    assert len(only(e.MatchStart, play(*over, "95:00 " + KILL))) == 2


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"D;22;1;axis;Bo;11;0;allies;Ann;{BLOW}", [e.Hurt(None, 1, 0, "ak47", "", "torso_upper", 55)]),
        (
            "K;22;1;axis;Bo;;-1;world;;none;140;MOD_FALLING;none",
            [e.Kill(None, 1, None, "falling", "", "", 140)],
        ),
        (
            "K;22;1;axis;Bo;22;-1;axis;Bo;rpg_mp;9;MOD_PROJECTILE_SPLASH;none",
            [e.Kill(None, 1, 1, "rpg", "splash", "", 9)],
        ),
        (
            KILL + ";1,2,3;4,5,6;0;0",
            [e.Kill(None, 1, 0, "ak47", "", "torso_upper", 55, (4, 5, 6), (1, 2, 3))],
        ),
        ("K;22;1;axis;B  0:20 K;11;0;allies;Ann;22;1;axis;Bo;" + BLOW, []),
        ("Weapon;11;0;Ann;MP44_mp", [e.Pickup(None, 0, "mp44", "weapon")]),
        ("JT;11;0;spectator;Ann;", [e.TeamChange(None, 0, e.SPECTATOR)]),
        ("tell;11;0;Ann;22;1;Bo;hello", [e.Chat(None, 0, "private", 1)]),
        ("Q;11;0;Ann", [e.Quit(None, 0)]),
        ("J;bot2;2;Cy", [e.Join(None, 2, "Cy", bot=True)]),
    ],
)
def test_lines(line, expected):
    assert after_a_kill(line) == expected


def test_only_an_account_makes_a_new_name_a_rename():
    assert after_a_kill("Weapon;11;0;Annie;m4_mp")[0] == e.Rename(None, 0, "Annie")
    assert play(start(), "J;0;0;Ann", "Weapon;0;0;Cy;m4_mp")[2] == e.Join(None, 0, "Cy")


def test_the_consoles_echo_of_chat_is_no_event():
    name, chat = "K;;1;;A;;0;;B", ";x;1;MOD_MELEE;head"
    found = after_a_kill(f"J;33;2;{name}", f"say;33;2;{name};{chat}", f"{name}^7: {chat}")
    assert [type(event) for event in found] == [e.Join, e.Chat]


@pytest.mark.parametrize(
    ("raw", "encoding", "name"),
    [
        ("Барсук".encode("cp1251"), "cp1251", "Барсук"),
        ("ÄÖÜ_Max".encode("cp1252"), "cp1252", "ÄÖÜ_Max"),
        ("表ソ".encode("cp932"), "cp932", "表ソ"),
        (b"Ann\x81", "cp1252", r"Ann\x81"),
        ("René".encode("cp1252"), "utf-8", r"Ren\xe9"),
        ("Renè".encode("cp1252"), "utf-8", r"Ren\xe8"),
        ("Барсук".encode()[:-1], "utf-8", r"Барсу\xd0"),
        (b"^^11A^2nn\x1b\x07", "utf-8", "Ann"),
    ],
)
def test_names_are_decoded(raw, encoding, name):
    assert Reader(encoding=encoding).feed([b"J;0;0;" + raw])[1].name == name


@pytest.mark.parametrize(
    ("settings", "game"),
    [
        (r"\g_gametype\tdm\mapname\mp_array\shortversion\7\xblive_wagermatch\0", "codbo"),
        (r"\g_gametype\tdm\gamename\PT6MP\mapname\mp_raid", "codbo2"),
        (r"\g_gametype\tdm\gamename\PT6\mapname\mp_raid", "codbo2"),
        (r"\g_gametype\war\gamename\IW5\mapname\mp_dome", "codmw3"),
        ("", "cod"),
    ],
)
def test_later_games(settings, game):
    assert play(f"InitGame: {settings}" if settings else "InitGame")[0].game == game


def bots_among(game, *joins):
    """Each of the (GUID, name) joins and trades kills with the one before. Gives the names of the bots."""
    lines = [start(game=game)]
    for slot, (guid, name) in enumerate(joins):
        lines.append(f"J;{guid};{slot};{name}")
        if slot:
            victim = f"{joins[slot - 1][0]};{slot - 1};axis;{joins[slot - 1][1]}"
            killer = f"{guid};{slot};allies;{name}"
            lines += [f"K;{victim};{killer};{BLOW}", f"K;{killer};{victim};{BLOW}"]
    [summary] = messages_of(play(*lines), MatchSummary)
    assert len(summary.players) == len(joins)
    return {line.name for line in summary.players if line.bot}


@pytest.mark.parametrize(
    ("game", "joins", "bots"),
    [
        ("Call of Duty 4", [("11", "Ann"), ("BOT-Client", "Bo"), ("BOT-Client", "Cy")], {"Bo", "Cy"}),
        ("Call of Duty 4", [("11", "Ann"), ("0", "Bo")], {"Bo"}),
        ("Call of Duty 4", [("0", "Bo"), ("0", "Cy"), ("11", "Ann")], {"Bo", "Cy"}),
        ("Call of Duty 4", [("0", "Bo"), ("0", "Cy")], set()),
        ("Call of Duty 4", [("11", "bot1"), ("", "Bo"), ("[I:0:0]", "Cy")], set()),
        ("Call of Duty 2", [("11", "Ann"), ("0", "Bo"), ("0", "bot2")], {"bot2"}),
        ("T5", [("0", "[3arc]Bo"), ("0", "Ann")], {"[3arc]Bo"}),
        ("Call of Duty: World at War", [("11", "Ann"), ("1277538174", "Bo")], {"Bo"}),
        (
            "Call of Duty: World at War",
            [("7", "Bo"), ("7", "Cy"), ("7", "Di"), ("11", "Ann")],
            {"Bo", "Cy", "Di"},
        ),
        ("Call of Duty: World at War", [("7", "Bo"), ("7", "Cy"), ("7", "Di")], set()),
    ],
)
def test_bots(game, joins, bots):
    assert bots_among(game, *joins) == bots


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("J;0;5;[3arc]democlient", []),
        (f"K;;90;axis;dog;11;0;allies;Ann;{BLOW}", []),
        (f"K;22;1;axis;Bo;;90;allies;dog;{BLOW}", [e.Kill(None, 1, None, "ak47", "", "torso_upper", 55)]),
        ("K;22;1;axis;Bo;11;0;allies;Ann", [e.Kill(None, 1, 0)]),
        ("K;22;1;axis;Bo;11;0;allies;Ann;;55;;none", [e.Kill(None, 1, 0, damage=55)]),
        ("K;22;1;axis;Bo;11;0;allies;An", []),
    ],
)
def test_what_is_no_player_or_has_no_weapon(line, expected):
    assert after_a_kill(line) == expected


def test_a_clan_tag_that_comes_late_is_no_newcomer():
    found = play(start(), "Weapon;0;0;Ann;m16_mp", f"K;0;1;axis;Bo;0;0;allies;[OWL]Ann;{BLOW}")
    assert [join.name for join in only(e.Join, found)] == ["Ann", "Bo"]


@pytest.mark.parametrize(
    ("lines", "matches"),
    [
        (["1:00 InitGame", "2:00 ShutdownGame:", "2:00 InitGame"], 1),
        (["1:00 InitGame", "2:00 ExitLevel: executed", "2:00 ShutdownGame:", "2:00 InitGame"], 2),
        (["1:00 InitGame", "2:00 ShutdownGame:", "0:00 InitGame"], 2),
        (["1:00 " + KILL, "2:00 ShutdownGame:", "2:00 InitGame:"], 1),
        ([start("dom", game="PT6"), "ShutdownGame:", start("dom", game="PT6")], 1),
        ([start("dom"), "ShutdownGame:", start("dom")], 2),
    ],
)
def test_rounds_and_halves(lines, matches):
    assert len(only(e.MatchStart, play(*lines))) == matches


def test_json_is_utf8_whatever_the_encoding():
    join = '{"t": 0, "type": "join", "slot": 0, "name": "Zoë"}'
    assert Reader(encoding="cp1251").feed([join.encode()]) == [e.Join(0, 0, "Zoë")]
