"""`doctor` and `replay` count alike, and no kill in a log vanishes unsaid."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from sidecar.cli.replay import replay
from sidecar.doctor import describe, survey_log
from sidecar.match.match import MAX_PLAYERS
from sidecar.settings import AnalysisSettings
from sidecar.sources import read_finished
from tests.support import needs
from tests.support.command import sidecar

PARSERS = Path(__file__).parents[1] / "parsers"
LOGS = sorted([*PARSERS.glob("odd/*.log"), *PARSERS.glob("reported/*.log")])
DEATH = re.compile(
    rb'(?:^|[ \d\]|])(?:Kill: |Die: |K;)|" (?:\[[-\d ]+\] )?(?:killed "|killed other|committed suicide)'
)
NO_DEATH = re.compile(
    rb'feign_death|MOD_CHANGE_TEAM|MOD_SWITCHTEAM|>" say(?:_team)? "|\d:\d\d (?:say|sayteam|tell)[:;]'
)


def census_of(*logs):
    return survey_log(logs, AnalysisSettings(), sample_bytes=2**30).census


def replayed(*words):
    done = CliRunner().invoke(replay, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == 0
    return done.stdout


def deaths_written(log):
    lines = (line for batch in read_finished(log) for line in batch.lines)
    return sum(bool(DEATH.search(line)) and not NO_DEATH.search(line) for line in lines)


@pytest.mark.parametrize("log", LOGS, ids=lambda log: log.stem)
def test_doctor_agrees_with_replay(log):
    census, report = census_of(log), replayed(log)
    assert all(text in report for _, text in census.rows())
    messages = map(json.loads, replayed("--json", log).splitlines())
    matches = [each["payload"] for each in messages if each["topic"].endswith("/match")]
    players = [player for match in matches for player in match["players"]]
    assert (census.matches, census.kills, census.people, census.bots) == (
        len(matches),
        sum(player["kills"] for player in players),
        len({player["id"] for player in players if not player["bot"]}),
        len({player["id"] for player in players if player["bot"]}),
    )
    assert census.kills + sum(census.left_out.values()) == deaths_written(log)


@pytest.mark.corpus
def test_every_kill_of_the_real_logs_is_accounted_for():
    logs = sorted(needs.corpus().glob("source/*.xz"))
    assert logs
    for log in logs:
        census = census_of(log)
        assert census.kills + sum(census.left_out.values()) == deaths_written(log), log


@pytest.mark.parametrize(
    ("log", "reason", "count"),
    [
        ("odd/hl-warm-up.log", "in a warm-up", 3),
        ("odd/hl-between-rounds.log", "between rounds", 3),
        ("odd/hl-killed-other.log", "of an NPC", 3),
        ("reported/q3-jka-npc-victims.log", "of an NPC", 3),
        ("odd/cod-vehicle-victim.log", "a vehicle", 1),
    ],
)
def test_a_kill_left_out_has_its_reason(log, reason, count):
    left_out = census_of(PARSERS / log).left_out
    assert [
        number for why, number in left_out.items() if why.startswith(("in ", "of ")) and reason in why
    ] == [count]


def native(folder, *events, name="games.jsonl"):
    (folder / name).write_text("".join(json.dumps(event) + "\n" for event in events))
    return folder / name


def match(start=0.0, step=9.5, kills=6, **header):
    yield {"type": "match-start", "t": start, "game": "mine", **header}
    yield from ({"type": "join", "t": start, "slot": slot, "name": f"Ada{'x' * slot}"} for slot in (1, 2))
    yield from (kill(start + step * number) for number in range(1, kills + 1))


def kill(t, attacker=1, victim=2):
    return {"type": "kill", "t": t, "attacker": attacker, "victim": victim}


def test_each_reason_has_its_own_count(tmp_path):
    crowd = [
        {"type": "join", "t": 70, "slot": slot, "name": f"n{slot}"} for slot in range(3, MAX_PLAYERS + 1)
    ]
    log = native(
        tmp_path,
        *match(kills=2),
        {"type": "match-void", "t": 30},
        *(kill(t) for t in range(31, 38)),
        kill(40, 2, 2),
        {"type": "play-stop", "t": 41},
        *[kill(42)] * 3,
        {"type": "play-start", "t": 43},
        *[kill(44, victim="nobody")] * 4,
        *crowd,
        *[kill(71, victim=999)] * 5,
        {"type": "match-end", "t": 72},
        *[kill(73)] * 6,
    )
    census = census_of(log)
    words = ("own hand", "void", "warm-up", "not understood", "limit", "after the end")
    assert [count for word in words for why, count in census.left_out.items() if word in why] == [
        1,
        2,
        3,
        4,
        5,
        6,
    ]
    assert (census.kills, len(census.left_out)) == (7, 6)


def test_a_second_copy_of_a_match_is_left_out(tmp_path):
    census = census_of(*(native(tmp_path, *match(kills=12, date=1.7e9), name=name) for name in "ab"))
    assert (census.kills, census.left_out) == (12, {"in a match that was already counted": 12})


@pytest.mark.parametrize("log", ["cod-shared-guid.log", "urt-shared-guid.log"])
def test_people_who_share_a_guid_are_not_one(log):
    expected = json.loads((PARSERS / "odd/expected.json").read_text(encoding="utf-8"))[log]
    assert census_of(PARSERS / "odd" / log).people == len(expected["players"]) > 1


def test_a_folder_of_many_small_logs_is_read_whole(tmp_path):
    logs = [native(tmp_path, *match(date=1.7e9 + day * 86400), name=f"{day}.jsonl") for day in range(30)]
    survey = survey_log(logs, AnalysisSettings())
    assert (survey.partial, survey.census.matches) == (False, 30)


def doctor(log):
    return sidecar("doctor", log, "--embedded-port", 0, "--state", log.parent / "state")


def test_unix_time_in_milliseconds_is_refused(tmp_path):
    log = native(tmp_path, *match(1790000000000, 9500))
    for done in (doctor(log), sidecar("replay", log)):
        assert (done.returncode, done.stdout) == (2, "")
        assert "`t` is in milliseconds" in done.stderr


def test_a_level_time_in_milliseconds_is_told(tmp_path):
    log = native(tmp_path, *match(0, 9500))
    checked = doctor(log)
    assert checked.returncode == 1
    assert "PROBLEM: `t` seems to be in milliseconds" in checked.stdout
    assert "`t` seems to be in milliseconds" in sidecar("replay", "--json", log).stderr


@pytest.mark.parametrize("date", [1790000000000, 1790000000000.5, "1790000000000"])
def test_a_date_in_milliseconds_is_told_and_loses_no_match(tmp_path, date):
    survey = survey_log([native(tmp_path, *match(date=date), *match(100, 7, date=date))], AnalysisSettings())
    assert survey.census.matches == 2
    assert "`date` is in milliseconds" in str(list(describe(survey, AnalysisSettings())))


@pytest.mark.parametrize(("step", "told"), [(8, True), (0.008, False)])
def test_the_pace_of_input_shows_milliseconds_too(tmp_path, step, told):
    turns = ({"type": "input", "t": step * number, "slot": 1, "dyaw": 1} for number in range(50))
    assert bool(survey_log([native(tmp_path, *turns)], AnalysisSettings()).faults) == told


@pytest.mark.parametrize("start", [0, 1790000000])
def test_slow_play_in_seconds_is_no_fault(tmp_path, start):
    assert not survey_log([native(tmp_path, *match(start, 200, date=1790000000))], AnalysisSettings()).faults


def test_the_daemon_says_so_once(tmp_path):
    lines = native(tmp_path, *match(1790000000000, 9500)).read_text()
    done = sidecar("run", "-", "--embedded-port", 0, "--state", tmp_path / "state", input=lines)
    assert (done.stdout + done.stderr).count("`t` is in milliseconds") == 1


def test_the_page_gives_the_reasons_too(tmp_path):
    replayed(PARSERS / "odd/hl-warm-up.log", "--html", tmp_path / "page.html")
    assert "3 in a warm-up" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_large_log_with_cr_line_ends_is_sampled_like_any_other(tmp_path):
    match = "0:00 InitGame: \\mapname\\m{:02}\r0:05 Kill: 0 1 3: A killed B by MOD_GUN\r0:09 ShutdownGame:\r"
    (tmp_path / "cr").write_bytes("".join(map(match.format, range(100))).encode())
    assert (
        survey_log([tmp_path / "cr"], AnalysisSettings(), 10 * len(match.format(0)) + 5).census.matches == 10
    )
