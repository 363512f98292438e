"""The unit, as systemd reads it, and its command under its system-call filter."""

import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from sidecar.ids import name_id
from tests.integration.deploy.parts import DEPLOY, ask, moved, unit_values, unit_words
from tests.support import needs
from tests.support.command import COMMAND, native
from tests.support.invented import free_for_all
from tests.support.mosquitto import Collector
from tests.support.waiting import wait_until

UNIT = DEPLOY / "game-sidecar.service"
PROGRAM = "/opt/game-sidecar/bin/sidecar"
MOST_EXPOSURE = 20  # in tenths


def analyze(*args):
    command = [needs.program("systemd-analyze"), *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


@cache
def calls_in(name):
    if not name.startswith("@"):
        return {name}
    _, *lines = map(str.strip, analyze("syscall-filter", name).stdout.splitlines())
    return set().union(*(calls_in(line) for line in lines if line and not line.startswith("#")))


def confined(*command):
    allowed = set()
    for value in unit_values("SystemCallFilter"):
        calls = set().union(*map(calls_in, value.removeprefix("~").split()))
        allowed = allowed - calls if value.startswith("~") else allowed | calls
    return [sys.executable, Path(__file__).with_name("confined.py"), ",".join(allowed), *command]


def test_systemd_accepts_it_and_finds_it_little_exposed(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace(PROGRAM, sys.executable))  # it wants the program to exist
    verified = analyze("verify", unit)
    assert (verified.returncode, UNIT.name in verified.stderr) == (0, False), verified.stderr
    judged = analyze("security", "--offline=true", f"--threshold={MOST_EXPOSURE}", UNIT)
    assert judged.returncode == 0, judged.stdout


def test_it_uses_only_specifiers_that_systemd_247_knows():
    """An older systemd drops a line with an unknown one, and the daemon would start without its secret."""
    assert set(re.findall(r"%(.)", UNIT.read_text())) <= set("nNpPiIjJfCELStTVhsuUgGmbHlva")


@pytest.mark.parametrize("forbidden", ["import os; os.nice(1)", "import mmap; mmap.mmap(-1, 4096, prot=7)"])
def test_the_filter_bites(forbidden):
    done = subprocess.run(confined(sys.executable, "-c", forbidden), capture_output=True, text=True)
    assert "PermissionError" in done.stderr


def test_its_command_follows_answers_and_stops_under_the_filter(tmp_path):
    places = dict.fromkeys(["%S", "/run/credentials/%n", "/etc/game-sidecar", "/var/games"], tmp_path)
    env = dict(moved(word, places).split("=", 1) for word in unit_words("Environment"))
    program, *arguments = (
        moved(word, places | {"${GAME_LOG}": env["GAME_LOG"]}) for word in unit_words("ExecStart")
    )
    assert program == PROGRAM
    for credential in unit_words("LoadCredential"):
        (tmp_path / credential.partition(":")[0]).write_text("a-secret\n")
    port, log, output = needs.free_port(), Path(env["GAME_LOG"]), tmp_path / "output"
    (tmp_path / "sidecar.toml").write_text(f"embedded_port = {port}\nconsole.port = 0\nmetrics.port = 0\n")
    log.parent.mkdir(parents=True)
    log.write_bytes(native(event for seed in range(3) for event in free_for_all(seed, seconds=200)))

    with output.open("wb") as file:
        daemon = subprocess.Popen(
            confined(*COMMAND, *arguments), env=os.environ | env, stdout=file, stderr=file
        )
    try:
        wait_until(lambda: daemon.poll() is not None or "caught up" in output.read_text(), timeout=120)
        assert daemon.poll() is None, output.read_text()
        with Collector(port) as seen:
            seen.wait("sidecar/game/status")
            ids = [name_id("Marnix"), name_id("Oduya")]
            assert ask(seen, "balance", "game", ids=ids)["status"] == "ok"
            assert ask(seen, "forget", "game", ids=ids, token="a-secret")["data"]["erased"] == 2
        daemon.terminate()
        assert daemon.wait(int(*unit_values("TimeoutStopSec"))) == 0
    finally:
        daemon.kill()
        daemon.wait()
    assert "Traceback" not in output.read_text()
    assert (tmp_path.joinpath(*unit_values("StateDirectory")) / "sidecar.db").exists()
