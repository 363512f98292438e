"""The tap inside the real server."""

import ctypes
import fcntl
import json
import os
import re
import resource
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sidecar import events as ev
from sidecar import tap
from sidecar.parsers import Reader
from tests.support import needs
from tests.support.openarena import Bot, GameType, Match, game_folder, playing
from tests.support.tapped import CVARS, events_of, kills_in_text, kills_of, put_tap
from tools.measure.tap_inference import CHARACTERS, agrees, fatal_hits

pytestmark = pytest.mark.arena

SOURCE = Path(tap.__file__).parent
BOTS = [Bot(character, skill=1 + index % 5) for index, character in enumerate(CHARACTERS)]
TEAMS = [Bot(character, team=("red", "blue")[index % 2]) for index, character in enumerate(CHARACTERS)]
ENDLESS = Match("oa_dm3", BOTS * 2, minutes=0)
NEVER_WAITS = CVARS | {"sidecar_wait": 0}


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def wait_until(arena, condition, meanwhile=lambda: None):
    deadline = time.monotonic() + 90
    while True:
        may_still_come = arena.running and time.monotonic() < deadline
        if condition():
            return
        assert may_still_come, arena.console()[-2000:]
        meanwhile()
        time.sleep(0.02)


def wait_for_console(arena, text, meanwhile=lambda: None):
    wait_until(arena, lambda: text in arena.console(), meanwhile)


def compiled(source, output):
    subprocess.run(
        [needs.program("cc"), "-shared", "-fPIC", f"-I{SOURCE}", source, "-o", output, "-lm"], check=True
    )
    return output


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    home = tmp_path_factory.mktemp("built")
    put_tap(home, flags=["-Wall", "-Wextra", "-Werror"])
    return game_folder(home)


@pytest.fixture
def log(built, tmp_path):
    return shutil.copytree(built, game_folder(tmp_path)) / tap.LOG_NAME


@pytest.fixture(scope="module")
def played(built, tmp_path_factory):
    """A free-for-all and a flag match, as events and as the server that played them."""
    home = tmp_path_factory.mktemp("played")
    log = shutil.copytree(built, game_folder(home)) / tap.LOG_NAME
    matches = [Match("oa_dm3", BOTS, minutes=2), Match("oa_ctf4ish", TEAMS, GameType.CAPTURE_THE_FLAG, 3)]
    with playing(home, matches, fast=True, cvars=CVARS | {"bot_nochat": 0}) as arena:
        arena.finish()
    return events_of(log.read_bytes()), arena


def in_play(events):
    counting = False
    for event in events:
        if isinstance(event, ev.MatchStart | ev.MatchEnd | ev.PlayStart | ev.PlayStop):
            counting = isinstance(event, ev.MatchStart | ev.PlayStart)
        elif counting:
            yield event


def test_kills_equal_those_of_games_log(played):
    events, arena = played
    assert kills_of(events) == kills_in_text(arena.log.read_bytes())
    assert len(kills_of(events)) > 20


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        (ev.Join, ("slot", "name", "account", "team", "bot")),
        (ev.Kill, ("victim", "attacker", "weapon", "means")),
        (ev.Pickup, ("slot", "item", "kind", "value")),
        (ev.Award, ("slot", "award")),
        (ev.Chat, ("slot", "scope", "to")),
        (ev.FlagSteal | ev.FlagCapture | ev.FlagReturned, ("__class__", "slot")),
    ],
)
def test_it_tells_the_same_story_as_the_text_log(played, kind, fields):
    events, arena = played
    ours, theirs = (
        [[getattr(event, field) for field in fields] for event in of(kind, in_play(source))]
        for source in (events, Reader().feed(arena.log.read_bytes().splitlines()))
    )
    assert ours == theirs
    assert ours


def test_it_gives_each_players_skin_and_colours(played):
    events, _ = played
    first, *_, last = of(ev.Client, events)
    skin = CHARACTERS[first.slot].lower()
    assert first.settings == {"model": skin, "headmodel": skin, "color1": "4", "color2": "5"}
    assert last.settings.keys() == {"team_model", "team_headmodel", "color1", "color2"}
    assert len(of(ev.Client, events)) == len(of(ev.Join, events))


def test_it_adds_what_the_text_log_lacks(played):
    events, arena = played
    kinds = {ev.Spawn, ev.Move, ev.Input, ev.Jump, ev.DuckBegin, ev.DuckEnd, ev.WeaponChange, ev.Fire}
    assert set(map(type, events)) >= kinds | {ev.Hurt, ev.ShotHit, ev.Score, ev.RoomChange, ev.Sight}
    assert "armor:" not in arena.console()


def test_time_runs_forward_and_only_the_living_move(played):
    now, alive = 0, set()
    for event in played[0]:
        assert event.t >= now or isinstance(event, ev.MatchStart)
        now = event.t
        if isinstance(event, ev.Spawn):
            alive.add(event.slot)
        elif isinstance(event, ev.Kill | ev.Quit):
            alive.discard(event.victim if isinstance(event, ev.Kill) else event.slot)
        elif isinstance(event, ev.Move | ev.Sight):
            assert event.slot in alive


def test_whoever_lands_a_bullet_mostly_has_the_victim_in_sight(played):
    sees, seen = {}, []
    for event in played[0]:
        if isinstance(event, ev.Sight):
            sees[event.slot] = event.sees
        elif isinstance(event, ev.Hurt) and event.weapon == "machinegun":
            seen.append(event.victim in sees.get(event.attacker, ()))
    assert sum(seen) > 0.75 * len(seen) > 0


def test_guessed_weapons_are_marked_and_agree_with_the_kills(played):
    found = list(fatal_hits(played[0]))
    assert sum(agrees(kill, hit) for kill, hit, _ in found) > 0.95 * len(found) > 0
    assert all(hit.inferred == bool(hit.weapon) for hit in of(ev.Hurt, played[0]))


def test_a_bots_handicap_stays_hidden(played):
    assert {shot.multiplier for shot in of(ev.Fire, played[0])} <= {1, 3}


def test_warm_up_and_intermission_hold_no_play(log, tmp_path):
    cvars = CVARS | {"g_doWarmup": 1, "g_warmup": 20}
    with playing(tmp_path, [Match("oa_dm3", BOTS, minutes=1)], fast=True, cvars=cvars) as arena:
        arena.wait_for("Exit:")
        arena.wait_for("score:")
    events = events_of(log.read_bytes())
    assert of(ev.PlayStop, events)
    assert of(ev.PlayerEvent | ev.Fight, events) == of(ev.PlayerEvent | ev.Fight, in_play(events)) != []


def test_hostile_names_are_only_names(log, tmp_path):
    names = {
        "^1Red^7Dog": "RedDog",
        "Kill: 0 1 7: a killed b by MOD_BFG": "Kill: 0 1 7: a killed b by MOD_BFG",
        "Exit: Fraglimit hit.": "Exit: Fraglimit hit.",
        "},{'t':1}]%s%n": "},{'t':1}]%s%n",
        "x by MOD_LAVA": "x by MOD_LAVA",
    }
    bots = [Bot("Sarge", name=name) for name in names]
    with playing(tmp_path, [Match("oa_dm1", bots, minutes=1)], fast=True, cvars=CVARS) as arena:
        arena.finish()
    events = events_of(log.read_bytes())
    assert [join.name for join in of(ev.Join, events)] == list(names.values())
    assert kills_of(events) == kills_in_text(arena.log.read_bytes()) != []
    assert of(ev.MatchEnd, events)[0].t >= 60


class Text(ctypes.Structure):
    _fields_ = (
        ("bytes", ctypes.c_void_p),
        ("size", ctypes.c_size_t),
        ("length", ctypes.c_size_t),
        ("overflowed", ctypes.c_bool),
    )


@pytest.fixture(scope="module")
def through_json(tmp_path_factory):
    library = ctypes.CDLL(compiled(SOURCE / "json.c", tmp_path_factory.mktemp("json") / "json.so"))

    def convert(raw):
        buffer = ctypes.create_string_buffer(1024)
        text = Text(ctypes.addressof(buffer), len(buffer))
        library.put_text_field(ctypes.byref(text), b"name", raw)
        return json.loads('{"name":""' + buffer.value.decode() + "}")["name"]

    return convert


@given(st.binary(max_size=63))
@example(b'"\\\n\f\xed\xa0\x80\xc0\xa2\xf4\x90\x80\x80\xe2\x82')
def test_any_bytes_become_a_json_string(through_json, raw):
    assert not re.search("[\x00-\x1f\x7f-\x9f]", through_json(raw))


@given(st.text(st.characters(exclude_categories=["C"]), max_size=32))
@example('a"b\\')
def test_utf8_is_kept_and_latin1_is_mended(through_json, name):
    assert through_json(name.encode()) == name
    assert through_json(name.encode() + b"\xe9 ") == name + "é "


def test_rotated_files_stand_alone_and_join_up(log, tmp_path):
    cvars = CVARS | {"sidecar_log_mb": 0.1, "sidecar_log_keep": 3}
    with playing(tmp_path, [Match("oa_dm3", BOTS, minutes=1)], fast=True, cvars=cvars) as arena:
        arena.finish()
    files = sorted(log.parent.glob("sidecar.jsonl*"), reverse=True)
    assert [file.suffix for file in files] == [".3", ".2", ".1", ".jsonl"]
    assert all(file.stat().st_size < 110_000 for file in files)
    for parts in [files, *([file] for file in files[:3])]:
        events = events_of(b"".join(part.read_bytes() for part in parts))
        assert [start.map for start in of(ev.MatchStart, events)] == ["oa_dm3"]
        assert [join.name for join in of(ev.Join, events)] == list(CHARACTERS)


def assert_readable_with_a_gap(written, console):
    events = events_of(written)
    recaps = [json.loads(line) for line in written.splitlines() if b'"recap"' in line]
    assert recaps[0]["dropped"] == int(re.search(r"(\d+) records were dropped", console)[1]) > 0
    assert of(ev.PlayStop, events)[0].t < of(ev.PlayStart, events)[0].t == recaps[0]["t"]
    assert len(of(ev.MatchStart, events)) == 1


def test_a_full_disk_costs_records_and_nothing_else(log, tmp_path):
    with playing(tmp_path, [ENDLESS], fast=True, cvars=NEVER_WAITS) as arena:
        usual = resource.prlimit(arena.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(arena.process.pid, resource.RLIMIT_FSIZE, (500_000, usual[1]))
        wait_for_console(arena, "Dropping records")
        assert "cannot write" in arena.console()
        resource.prlimit(arena.process.pid, resource.RLIMIT_FSIZE, usual)
        wait_for_console(arena, "recording again")
    assert_readable_with_a_gap(log.read_bytes(), arena.console())


def test_a_stuck_disk_does_not_stall_the_game(log, tmp_path):
    os.mkfifo(log)
    written = bytearray()
    with os.fdopen(os.open(log, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:

        def drain():
            written.extend(pipe.read() or b"")

        with playing(tmp_path, [ENDLESS], fast=True, cvars=NEVER_WAITS) as arena:
            wait_for_console(arena, "Dropping records")
            kills = arena.log.read_bytes().count(b"Kill:")
            wait_until(arena, lambda: arena.log.read_bytes().count(b"Kill:") > kills + 3)
            wait_for_console(arena, "recording again", drain)
            arena.process.terminate()
            while arena.running:
                drain()
        drain()
    assert_readable_with_a_gap(bytes(written), arena.console())


def test_a_stuck_disk_holds_up_neither_a_map_change_nor_quitting(log, tmp_path):
    os.mkfifo(log)
    with playing(tmp_path, [Match("oa_dm3", BOTS[:4], minutes=1)] * 2, fast=True, cvars=NEVER_WAITS) as arena:
        arena.finish()
    assert arena.log.read_bytes().count(b"Exit: Timelimit") == 2


def test_a_log_that_another_server_holds_is_left_alone(log, tmp_path):
    with log.open("wb") as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        with playing(tmp_path, [Match("oa_dm3", [])], cvars=CVARS) as arena:
            wait_for_console(arena, "another server is writing it")
    assert not log.read_bytes()


def test_a_deleted_log_begins_again_with_a_recap(log, tmp_path):
    with playing(tmp_path, [Match("oa_dm3", BOTS[:1])], cvars=CVARS) as arena:
        wait_until(arena, lambda: log.exists() and b'"join"' in log.read_bytes())
        log.unlink()
        wait_until(arena, lambda: log.exists() and b'"recap"' in log.read_bytes())
    assert of(ev.Join, events_of(log.read_bytes()))[-1].name == CHARACTERS[0]


def test_an_unrecognised_game_is_passed_through(log, tmp_path):
    other = compiled(Path(__file__).with_name("other_game.c"), tmp_path / "other.so")
    with playing(tmp_path, [Match("oa_dm3", [])], fast=True, cvars=CVARS | {"sidecar_game": other}) as arena:
        arena.finish()
    assert "this game build is not recognised" in arena.console()
    assert "g_debugDamage is 0\n50: client:1 health:100 damage:5 armor:0\n" in arena.console()
    assert not log.exists()


def test_a_missing_game_is_named(log, tmp_path):
    cvars = CVARS | {"sidecar_game": tmp_path / "gone.so"}
    with playing(tmp_path, [Match("oa_dm3", [])], cvars=cvars) as arena:
        wait_for_console(arena, "Set sidecar_game")
    assert f'cannot load the real game module "{tmp_path}/gone.so"' in arena.console()
