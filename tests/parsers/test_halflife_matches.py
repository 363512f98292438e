"""Who plays in the Half-Life family, in what mode, and which play counts."""

import lzma
import random
from datetime import datetime, timedelta
from functools import cache

import pytest

from sidecar import events as e
from sidecar.messages import Alert, MatchSummary
from sidecar.parsers import Reader
from sidecar.pipeline import Pipeline
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache
from tests.parsers.scoreboard import only, read
from tests.support import needs

GOLDSRC, SOURCE = "48/1.1.2.7/Stdio/8684", "8622567"
RESTART = "Restart_Round_(1_second)"


class Log:
    def __init__(self, game="cstrike", version=GOLDSRC, sides=("CT", "TERRORIST"), players=4):
        self.lines, self.now, self.sides = [], datetime(2024, 3, 9, 20), sides
        self.teams = {user: sides[user % 2] for user in range(players)}
        self.say(f'Log file started (file "logs/L0309000.log") (game "{game}") (version "{version}")')

    def say(self, body, after=1):
        self.now += timedelta(seconds=after)
        self.lines.append(f"L {self.now:%m/%d/%Y - %H:%M:%S}: {body}".encode())
        return self

    def player(self, user):
        return f'"P{user}x<{user}><STEAM_0:1:{user + 100}><{self.teams[user]}>"'

    def load(self):
        return self.say('Loading map "de_train"').kill(0, 0)

    def cvar(self, name, value):
        return self.say(f'Server cvar "{name}" = "{value}"')

    def world(self, *triggers):
        for trigger in triggers:
            self.say(f'World triggered "{trigger}"')
        return self

    def kill(self, attacker=0, victim=1, after=10):
        if attacker == victim:
            return self.say(f"{self.player(attacker)} entered the game")
        return self.say(f'{self.player(attacker)} killed {self.player(victim)} with "ak47"', after)

    def kills(self, count, after=10):
        for _ in range(count):
            self.kill(after=after)
        return self

    def rounds(self, count, seconds=60):
        for _ in range(count):
            self.world("Round_Start").kill(after=seconds).world("Round_End")
        return self

    def swap(self):
        for user in self.teams:
            other = self.sides[self.teams[user] == self.sides[0]]
            self.say(f'{self.player(user)} joined team "{other}"')
            self.teams[user] = other
        return self

    def messages(self, kind):
        state_cache, reader, events = StateCache(), Reader(), []
        for at in range(0, len(self.lines), 7):  # all that decides must outlast a restart
            events += reader.feed(self.lines[at : at + 7])
            reader = Reader(reader.state())
        assert not reader.unknown
        pipeline, found = Pipeline(AnalysisSettings(enabled=["collusion"]), state_cache, periodic=False), []
        for steps in (pipeline.feed(events), pipeline.finish()):
            for step in steps:
                state_cache.learn(step.record, step.cases)
                found += [each.message for each in step.publications]
        return only(kind, found)

    def counted(self):
        return [sum(line.kills for line in match.players) for match in self.messages(MatchSummary)]

    def modes(self):
        return [match.has_teams for match in self.messages(MatchSummary)]


def betrayals(log):
    return {alert.case for alert in log.messages(Alert) if alert.kind == "team-betrayal"}


def free_for_all(setting):
    """Player 0 kills whomever they meet. Player 2, on the same side, happens to meet only 1."""
    log = Log().say('Loading map "de_dust2"')
    if setting is not None:
        log.cvar("mp_freeforall", setting)
    for _ in range(20):
        log.kill(0, 2).kill(2, 1).kill(0, 1).kill(1, 0).kill(2, 1).kill(1, 2)
    return log


@pytest.mark.parametrize(("setting", "has_teams"), [(1, False), (None, False), (0, True)])
def test_a_free_for_all_accuses_nobody_with_or_without_its_setting(setting, has_teams):
    log = free_for_all(setting)
    assert (log.modes(), bool(betrayals(log))) == ([has_teams], has_teams)


@pytest.mark.corpus
@pytest.mark.parametrize(("setting", "accuses"), [(1, False), (None, False), (0, True)])
def test_nor_do_real_kills_of_a_free_for_all_written_as_counter_strike(setting, accuses):
    log, users, dice = Log(players=0), {}, random.Random(0)
    for kills in real_free_for_alls():
        log.say('Loading map "de_dust2"')
        if setting is not None:
            log.cvar("mp_freeforall", setting)
        names = list(dict.fromkeys(name for kill in kills for name in kill))
        dice.shuffle(names)
        for place, name in enumerate(names):
            log.teams[users.setdefault(name, len(users))] = log.sides[place % 2]
        for attacker, victim in kills:
            log.kill(users[attacker], users[victim], after=4)
    assert bool(betrayals(log)) == accuses


@cache
def real_free_for_alls():
    matches, names = [], {}
    for event in read(
        lzma.decompress((needs.corpus() / "communities/cod2-friends/games.log.xz").read_bytes())
    ):
        if isinstance(event, e.MatchStart):
            matches.append((event.teams, []))
        elif isinstance(event, e.Join | e.Rename):
            names[event.slot] = event.name
        elif isinstance(event, e.Kill) and event.attacker not in (None, event.victim):
            matches[-1][1].append((names[event.attacker], names[event.victim]))
    return [kills for teams, kills in matches if teams is False and len(kills) >= 20]


@pytest.mark.parametrize(
    ("game", "settings", "teams"),
    [
        ("cstrike", {}, None),
        ("cstrike", {"mp_teamplay": 0}, None),
        ("cstrike", {"mp_freeforall": "0.000000"}, True),
        ("czero", {"mp_freeforall": "1.0"}, False),
        ("cstrike", {"cssdm_ffa_enabled": 1}, False),
        ("csgo", {"dm_free_for_all": 1, "mp_teammates_are_enemies": 0}, False),
        ("csgo", {"mp_teammates_are_enemies": "true"}, False),
        ("csgo", {"mp_teammates_are_enemies": "false"}, True),
        ("valve", {"mp_teamplay": 0}, False),
        ("hl1mp", {"mp_teamplay": 0}, False),
        ("hl2mp", {"mp_teamplay": 1}, True),
        ("tf", {"mp_teamplay": 0}, True),
        ("tf", {"mp_friendlyfire": 1}, None),
        ("dod", {"mp_friendlyfire": 1}, True),
        ("some_mod", {"mp_teamplay": 0}, None),
    ],
)
def test_each_game_has_its_own_settings(game, settings, teams):
    log = Log(game)
    for name, value in settings.items():
        log.cvar(name, value)
    assert only(e.MatchStart, Reader().feed(log.load().lines))[0].teams is teams


def test_kills_are_never_judged_by_a_later_mode():
    def ended():
        return Log().cvar("mp_freeforall", 1).load().kill(0, 2).kill(1, 3).cvar("mp_freeforall", 0)

    assert ended().modes() == [False]
    assert ended().kill().modes() == [False, True]
    assert ended().world(RESTART).kill().modes() == [True]
    assert Log().kill(0, 2).kill(1, 3).cvar("mp_freeforall", 0).kill().modes() == [False, True]


@pytest.mark.parametrize(
    ("log", "counted"),
    [
        pytest.param(Log().load().world(RESTART).rounds(3), [3, 1], id="a half"),
        pytest.param(Log().rounds(3), [3, 1], id="the end of a half"),
        pytest.param(Log().load().rounds(2).swap(), [2, 1], id="sides swapped"),
        pytest.param(Log().load().rounds(8, 120), [8, 1], id="a public game"),
        pytest.param(Log().load().kills(70), [70, 1], id="deathmatch"),
        pytest.param(Log("cstrike", SOURCE).load().world(RESTART).rounds(12), [12, 1], id="source"),
        pytest.param(Log().load().rounds(4), [1], id="a warm-up in rounds"),
        pytest.param(Log().load().kill(after=3000).kills(5), [1], id="a long wait"),
        pytest.param(Log().load().world(RESTART).rounds(1).swap(), [1], id="a knife round"),
        pytest.param(Log().load().world(RESTART).rounds(2), [1], id="a false start"),
        pytest.param(Log("csgo", "8012").kills(70), [1], id="an unmarked warm-up"),
        pytest.param(Log("dod", SOURCE).world("Warmup_Begin").kills(70), [1], id="a marked warm-up"),
    ],
)
def test_a_restart_keeps_a_half_and_voids_a_warm_up(log, counted):
    assert log.world(RESTART, RESTART, RESTART).rounds(1).counted() == counted


def test_a_prematch_never_counts():
    assert Log("tfc").load().kills(70).world("Match_Begins_Now").kill().counted() == [1]


@pytest.mark.parametrize(
    ("then", "counted"),
    [
        ([], [4]),
        (["Round_Win"], [3]),
        (["Round_Stalemate", "Round_Start"], [4]),
        (["Mini_Round_Win", "Round_Start"], [4]),
        (["Game_Over", "Round_Win"], [3]),
        (["Round_Start"], [1]),
        (["Game_Over", "Round_Start"], [1]),
    ],
)
def test_what_follows_shows_whether_a_log_of_tf2_began_in_a_round(then, counted):
    assert Log("tf", SOURCE, ("Red", "Blue")).kills(3).world(*then).kill().counted() == counted


def test_tf2_waits_for_a_round_on_a_level_that_was_seen_loading():
    assert Log("tf", SOURCE, ("Red", "Blue")).load().kills(3).counted() == []


def fed(log):
    reader = Reader()
    found = reader.feed(log.lines)
    assert not reader.unknown
    return found, reader


@pytest.mark.parametrize(
    ("game", "version", "steam", "bot"),
    [
        ("dod", GOLDSRC, "0", True),
        ("ns", GOLDSRC, "00000000:7:0", True),
        ("dod", GOLDSRC, "4294967295", False),
        ("csgo", "10012", "0", False),
    ],
)
def test_a_bot_is_known_by_its_id(game, version, steam, bot):
    log = Log(game, version)
    found, _ = fed(log.say(f'"Gunner<9><{steam}><Axis>" killed {log.player(0)} with "kar"'))
    assert [join.bot for join in only(e.Join, found)] == [bot, False]


@pytest.mark.parametrize(
    ("tail", "weapon"),
    [("", ""), (" (headshot)", ""), (' with ""', ""), (' with "akm<412>" at (-10.5, 2.0, 33.1)', "akm")],
)
def test_a_kill_counts_however_its_weapon_is_written(tail, weapon):
    log = Log("insurgency", SOURCE, ("#Team_Security", "#Team_Insurgent"))
    log.say(f"{log.player(0)} killed {log.player(1)}{tail}").say(f"{log.player(0)} committed suicide{tail}")
    found, _ = fed(log)
    assert [(kill.victim, kill.weapon) for kill in only(e.Kill, found)] == [(1, weapon), (0, weapon)]
    assert [join.team for join in only(e.Join, found)] == ["security", "insurgent"]


def test_left_4_dead_has_long_tokens_and_infected_that_are_not_players():
    place = "<setpos_exact 1.50 -2.25 8.03; setang 2.00 90.00 0.00><Area 41>"
    ann = f'"Ann<3><STEAM_1:1:7><Survivor><Biker><ALIVE><80+0>{place}"'
    hunter = f'"Hunter<6><BOT><Infected><HUNTER><DEAD><0>{place.replace("_exact", "")}"'
    common = f'"infected<345><><Infected><infected><DEAD><-40>{place}"'
    log = Log("left4dead2", "5134").say(f"{hunter} spawned").say("(PANIC) Creating a panic event.")
    for attacker, victim in ((ann, common), (ann, hunter), (common, common), (common, ann)):
        log.say(f'(DEATH){attacker} killed {victim} with "smg" (headshot)')
    log.say(f'(INCAP){ann} was incapped by {hunter} with "claw"').say(f'{ann} say "{hunter} killed {ann}"')
    found, reader = fed(log)
    assert [(join.name, join.bot) for join in only(e.Join, found)] == [("Ann", False), ("Hunter", True)]
    assert [(kill.attacker, kill.victim) for kill in only(e.Kill, found)] == [(3, 6), (None, 3)]
    assert (reader.npc_kills, len(only(e.Chat, found))) == (2, 1)
