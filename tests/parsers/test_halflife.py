import json
import lzma

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidecar import events as e
from sidecar.match.match import MAX_PLAYERS, Match
from sidecar.match.slots import Seats
from sidecar.parsers import Reader
from tests.parsers.scoreboard import lines_of, only, read, scoreboard
from tests.support import needs

STAMP = "L 03/09/2024 - 20:00:00: "
ANN = '"Ann<2><[U:1:1000000002]><CT>"'
BO = '"Bo<3><[U:1:1000000003]><TERRORIST>"'
KILL = f'{ANN} killed {BO} with "awp"'


def stamped(*bodies):
    return read("\n".join(STAMP + body for body in bodies))


def test_real_logs_give_their_scoreboards():
    folder = needs.corpus() / "source"
    for case, expected in json.loads((folder / "expected.json").read_text(encoding="utf-8")).items():
        reader = Reader()
        kills, deaths = scoreboard(reader.feed(lines_of(lzma.decompress((folder / case).read_bytes()))))
        for name, totals in expected["players"].items():
            assert totals.items() <= {"kills": kills[name], "deaths": deaths[name]}.items(), (case, name)
        assert kills.total() == expected.get("total_kills", kills.total()), case
        assert reader.unknown <= reader.lines / 100, case


@pytest.mark.parametrize(
    "stamp",
    [STAMP, STAMP[2:], "03/09/2024 - 20:00:00.000 - ", "L 03/09/2024 - 20:00:00.000 - ", "L 03/0" + STAMP],
)
def test_every_stamp_dates_the_match(stamp):
    found = read(stamp + KILL)
    assert found[0].date == 1710014400
    assert len(only(e.Kill, found)) == 1


def test_a_hit_keeps_all_that_it_says():
    notes = '(damage "27") (damage_armor "3") (health "73") (armor "97") (hitgroup "left leg")'
    found = stamped(f'{ANN} [1 2 3] attacked {BO} [4 5 -6] with "ak47" {notes}')
    assert found[-1] == e.Hurt(1710014400, 3, 2, "ak47", "", "left_leg", 27, (1, 2, 3), (4, 5, -6), 3)
    assert only(e.MatchInfo, found)[-1].game == "cs2"


def test_damage_counts_once_and_only_if_sane():
    hit = f'{ANN} triggered "damage" against {BO} '
    found = stamped(
        f'{ANN} triggered "damage" (damage "500")',
        hit + '(damage "500") (realdamage "186")',
        hit + '(damage "-2147483648") (realdamage "999999000")',
    )
    assert [hurt.damage for hurt in only(e.Hurt, found)] == [186, None]


def test_a_user_id_follows_its_account():
    found = stamped(
        '"Ann<2><STEAM_0:0:5><CT>" purchased "awp"',
        '"Ann<2><[U:1:10]><CT>" purchased "awp"',
        '"Ann<7><76561197960265738><>" connected, address ""',
        '"Cy<7><[U:1:11]><CT>" purchased "awp"',
    )
    assert [(join.slot, join.account) for join in only(e.Join, found)] == [
        (2, "[u:1:10]"),
        (7, "[u:1:10]"),
        (7, "[u:1:11]"),
    ]
    assert [left.slot for left in only(e.Quit, found)] == [2, 7]


def test_a_new_map_or_a_long_sleep_starts_a_match():
    found = read(
        f'{STAMP}{KILL}\n{STAMP}Loading map "de_nuke"\n{STAMP}{KILL}\nL 03/10/2024 - 09:00:00: {KILL}'
    )
    assert [start.map for start in only(e.MatchStart, found)] == ["", "de_nuke", "de_nuke"]


def test_a_late_setting_amends_the_match():
    found = stamped(KILL, 'server_cvar: "mp_teammates_are_enemies" "1"')
    match = Match(found[0], Seats(), 0, "", {})
    match.amend(found[-1])
    assert (match.start.mode, match.has_teams, match.start.date) == ("ffa", False, 1710014400)


def test_secrets_are_understood_and_dropped():
    bodies = [
        f'{ANN} connected, address "192.0.2.7:27005"',
        'rcon from "192.0.2.7:1": command "sv_password hunter2"',
        '"sv_password" = "hunter2"',
        f'{ANN} say "hunter2"',
    ]
    reader = Reader()
    kept = repr(reader.feed([(STAMP + body).encode() for body in bodies])) + repr(reader.state())
    assert reader.unknown == 0
    assert "hunter2" not in kept
    assert "192.0" not in kept


def test_a_kill_cut_anywhere_and_run_into_the_next_blames_nobody_else():
    for cut in range(len(STAMP + KILL)):
        found = read((STAMP + KILL)[:cut] + f'{STAMP}{BO} killed {ANN} with "awp"')
        assert [(kill.attacker, kill.victim) for kill in only(e.Kill, found)] == [(3, 2)], cut
        assert {join.name for join in only(e.Join, found)} == {"Ann", "Bo"}


TRAPS = [
    '"',
    "<",
    ">",
    '" ',
    "A",
    "<2><><>",
    "<9><BOT><CT>",
    '<2><><CT>" ',
    'A<2><><>" ',
    'say "',
    'killed "',
]
TRAPS += [
    '" with "x"',
    "disconnected",
    'triggered "x" ',
    "entered the game",
    'changed name to "',
    STAMP,
    "<4>",
]
LINES = [KILL, STAMP + KILL, 'World triggered "Match_Start"', '<9><BOT><>" connected, address "', KILL[1:-1]]
names = st.lists(st.sampled_from(TRAPS), min_size=1, max_size=5).map(lambda parts: "".join(parts)[:31])


@settings(max_examples=600)
@given(
    names=st.tuples(names, names),
    fights=st.lists(st.tuples(st.integers(2, 4), st.integers(2, 4)), min_size=1, max_size=5),
    chat=st.lists(st.sampled_from(TRAPS + LINES), max_size=4).map("".join),
    by_rename=st.booleans(),
)
def test_no_name_or_chat_changes_a_score(names, fights, chat, by_rename):
    worn = dict(enumerate(("A", *names), 2))

    def player(user, name=None, side="CT"):
        return f'"{name or worn[user]}<{user}><[U:1:100000000{user}]><{side}>"'

    bodies = ['Loading map "de_nuke"']
    for user, name in worn.items():
        bodies.append(f'{player(user, "New" if by_rename else name, "")} connected, address ""')
        bodies += [f'{player(user, "New")} changed name to "{name}"'] * by_rename
    for attacker, victim in fights:
        bodies += [f'{player(user)} say "{chat}"' for user in worn]
        bodies.append(f'{player(attacker)} killed {player(victim)} with "awp"')
    found = stamped(*bodies)
    assert [(kill.attacker, kill.victim) for kill in only(e.Kill, found)] == fights
    assert [join.slot for join in only(e.Join, found)] == [2, 3, 4]
    assert not only((e.MatchVoid, e.MatchEnd, e.Quit, e.PlayStop), found)


def test_players_past_the_limit_are_counted_and_skipped_until_others_idle():
    match = Match(e.MatchStart(0), Seats(), 0, "", {})
    for slot in range(MAX_PLAYERS + 5):
        match.reseat(e.Join(0, slot, f"p{slot}"), 0)
    match.play(e.Kill(1, 0, MAX_PLAYERS), 1)
    match.play(e.Kill(1, 0, 1), 1)
    assert (len(match.sessions), match.skipped, match.sessions[0].deaths) == (MAX_PLAYERS, 6, 1)
    match.play(e.Kill(500, 0, MAX_PLAYERS), 500)
    assert (match.sessions[-1].kills, sum(session.present for session in match.sessions)) == (1, MAX_PLAYERS)
