import asyncio
import gzip
import socket
import sqlite3
from contextlib import closing

import pytest

from sidecar.doctor import check_broker, check_state, describe, survey_log
from sidecar.mqtt.embedded import embedded_broker
from sidecar.owner_token import access_folder
from sidecar.pipeline import AGGREGATES
from sidecar.settings import AnalysisSettings, Settings
from sidecar.store import Store
from tests.support.command import sidecar
from tests.support.mosquitto import Mosquitto

URBAN_TERROR = r"""  0:00 InitGame: \g_gametype\0\mapname\ut4_turnpike\gamename\q3urt43\g_modversion\4.3.4
  0:01 ClientUserinfo: 0 \name\Ada\cl_guid\0123456789ABCDEF0123456789ABCDEF
  0:01 ClientUserinfoChanged: 0 n\Ada\t\0
  0:01 ClientUserinfoChanged: 1 n\Bo\t\0
  0:09 Kill: 0 1 19: Ada killed Bo by UT_MOD_LR300
  0:10 Ada's secret
"""
HIT = "  0:11 Hit: 1 0 1 19: Ada hit Bo in the Head\n"


def said(folder, text):
    (folder / "games.log").write_text(text)
    settings = AnalysisSettings()
    return "\n".join(map(" ".join, describe(survey_log([folder / "games.log"], settings), settings)))


def test_it_counts_and_repeats_no_player_text(tmp_path):
    text = said(tmp_path, URBAN_TERROR)
    for part in ("game urbanterror", "83.3% of 6", "matches 1, kills 1", "people 2 (1 with a real id)"):
        assert part in text
    assert "Ada" not in text
    assert "secret" not in text


def test_a_setting_is_advised_only_where_it_would_help(tmp_path):
    assert "g_loghits" in said(tmp_path, URBAN_TERROR)
    assert "g_loghits" not in said(tmp_path, URBAN_TERROR + HIT)
    assert "mp_logdetail" not in said(tmp_path, URBAN_TERROR)


@pytest.mark.parametrize(
    ("game", "version", "advised"),
    [("csgo", "10012", True), ("tf", "8622567", True), ("cstrike", "48/1.1", False)],
)
def test_source_games_are_advised_to_flush_and_goldsrc_is_not(tmp_path, game, version, advised):
    stamp = "L 03/09/2024 - 20:00:00: "
    log = f'{stamp}Log file started (file "L.log") (game "{game}") (version "{version}")\n'
    assert ("sv_logflush 1" in said(tmp_path, f'{log}{stamp}World triggered "Round_Start"\n')) == advised


def test_the_tap_is_advised_only_for_a_text_log_of_openarena(tmp_path):
    assert "sidecar tap install" in said(tmp_path, URBAN_TERROR.replace("q3urt43", "baseoa"))
    assert "sidecar tap" not in said(tmp_path, URBAN_TERROR)
    assert "sidecar tap" not in said(tmp_path, '{"t":0,"type":"match-start","game":"openarena"}\n')


def test_a_large_log_is_sampled_at_its_end_and_an_archive_at_its_start(tmp_path):
    data = (URBAN_TERROR * 3000 + HIT).encode()
    (tmp_path / "plain").write_bytes(data)
    (tmp_path / "packed").write_bytes(gzip.compress(data))
    plain, packed = (survey_log([tmp_path / name], AnalysisSettings(), 2000) for name in ("plain", "packed"))
    assert (plain.partial, plain.contents.has_locations) == (True, True)
    assert (packed.partial, packed.contents.has_locations) == (True, False)


def test_the_command_creates_nothing_and_ends_with_the_next_one(tmp_path):
    (tmp_path / "games.log").write_text(URBAN_TERROR)
    done = sidecar("doctor", "games.log", "--state", "state", "--embedded-port", 0, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith("Next: sidecar run games.log --embedded-port 0 --state state\n")
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize("content", [None, b"", b"Dear diary\n"])
def test_unusable_input_gets_one_line(tmp_path, content):
    if content is not None:
        (tmp_path / "log").write_bytes(content)
    done = sidecar("doctor", tmp_path / "log", "--embedded-port", 0, "--state", tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_the_state_is_read_and_left_as_it_was(tmp_path):
    with Store(tmp_path, AGGREGATES):
        assert "0 in the outbox" in check_state(tmp_path).text
    before = {file: file.read_bytes() for file in tmp_path.iterdir() if file.is_file()}
    assert "0 in the outbox" in check_state(tmp_path).text
    assert {file: file.read_bytes() for file in tmp_path.iterdir() if file.is_file()} == before


def test_a_newer_damaged_or_misplaced_state_is_a_problem(tmp_path):
    path = tmp_path / "sidecar.db"
    with Store(tmp_path, AGGREGATES):
        pass
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '999'")
    assert "newer" in check_state(tmp_path).text
    path.write_bytes(b"no database" * 100)
    assert "damaged" in check_state(tmp_path).text
    assert not check_state(path / "below").ok


def test_a_taken_port_is_a_problem():
    with socket.create_server(("127.0.0.1", 0)) as server:
        settings = Settings(embedded_port=server.getsockname()[1])
        assert not check_broker(settings).ok
    assert check_broker(settings).ok


def test_the_port_of_the_owners_running_daemon_is_no_problem(tmp_path):
    async def beside():
        async with embedded_broker(0, folder=access_folder(Settings(state=tmp_path))) as address:
            return await asyncio.to_thread(check_broker, Settings(state=tmp_path, embedded_port=address.port))

    check = asyncio.run(beside())
    assert check.ok
    assert "your running daemon" in check.text


def test_the_login_is_tried_and_the_password_never_shown(tmp_path):
    (tmp_path / "games.log").write_text(URBAN_TERROR)
    with Mosquitto(tmp_path, users={"admin": "right"}) as broker:
        assert check_broker(Settings(broker=broker.url.replace("//", "//admin:right@"))).ok
        wrong = broker.url.replace("//", "//admin:hunter2@")
        done = sidecar("doctor", tmp_path / "games.log", "--broker", wrong, "--state", tmp_path)
    assert done.returncode == 1
    assert "refused the user name or password" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr
