"""The Windows build does what the README says. It shares one installation, which takes most of the time."""

import lzma
import re
import signal
import socket
from contextlib import ExitStack
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.request import HTTPCookieProcessor, build_opener

import pytest

from sidecar.demo.recording import NEW_NAME, OLD_NAME
from tests.support import needs
from tests.support.command import replayed
from tests.support.mosquitto import Collector
from tests.support.waiting import wait_until
from tests.support.wine import Windows

pytestmark = [pytest.mark.wine, pytest.mark.timeout(600)]

SIDECAR = ("-m", "sidecar")
NICKNAME = "Сержант"  # not in the code page
GAMES = lzma.decompress(needs.BOT_GAMES.read_bytes()).replace(b"Sarge", NICKNAME.encode())
GAME = """
import os, sys
log, rotated = sys.argv[1:]
open(log, "ab").write(sys.stdin.buffer.read())
if rotated:
    os.rename(log, rotated)
"""
PIPE = """
import os
from sidecar.sources import StdinSource
ours, theirs = os.pipe()
source = StdinSource(fd=ours)
print(source.read())
os.write(theirs, b"line" + os.linesep.encode())
print(source.read().lines)
os.close(theirs)
print(source.read(), source.ended)
"""


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    with Windows(tmp_path_factory.mktemp("windows")) as windows:
        yield windows


def ended(payload):
    return payload and payload["final"]


def test_run_follows_a_rotated_log_and_the_other_commands_work_on_what_it_learned(windows, tmp_path):
    (tmp_path / "games.log").write_bytes(GAMES)
    on_linux = replayed(tmp_path / "games.log", env={"SIDECAR_ANALYSIS__INCLUDE_BOTS": "true"})
    expected = [message for topic, message in on_linux if topic.endswith("/match") and ended(message)]
    assert len(expected) == 5

    folder = windows.drive / "Call of Duty" / "мод=1"
    folder.mkdir(parents=True)
    log = windows.name(folder / "games.log")
    port, console_port = needs.free_port(), needs.free_port()
    broker = ("--broker", f"mqtt://127.0.0.1:{port}")
    ports = ("--embedded-port", port, "--console-port", console_port)
    with windows.running(*SIDECAR, "run", log, *ports) as daemon:
        wait_until(lambda: "The embedded broker listens" in daemon.output or daemon.process.poll())
        token = windows.python(*SIDECAR, "token").strip()
        with Collector(port, username="admin", password=token) as seen:
            starts = [found.start() for found in re.finditer(rb"(?m)^.* InitGame: ", GAMES)]
            cuts = [0, *(GAMES.index(b"\n", start + 2000) + 1 for start in starts[2::2]), len(GAMES)]
            for number, rotated in enumerate(["", f"{log}.1", ""]):
                windows.python("-c", GAME, log, rotated, stdin=GAMES[cuts[number] : cuts[number + 1]])
                wait_until(lambda at=number: len(seen.on("sidecar/+/match", ended)) >= (2, 4, 5)[at])
            heard = [message.payload for message in seen.on("sidecar/+/match", ended)]
            assert [each["players"] for each in heard] == [each["players"] for each in expected]

        with ExitStack() as crowd:
            for _ in range(520):  # more than the loop could watch
                client = crowd.enter_context(socket.create_connection(("127.0.0.1", port), timeout=30))
            assert client.recv(1) == b""

        browser = build_opener(HTTPCookieProcessor(CookieJar()))
        with browser.open(f"http://127.0.0.1:{console_port}/sign-in?token={token}&next=/players") as page:
            assert NICKNAME in page.read().decode()
        with windows.running(*SIDECAR, "watch", *broker) as watch:
            wait_until(lambda: "online" in watch.output or watch.process.poll())
            watch.process.send_signal(signal.SIGINT)
            assert watch.wait() == 0
        checked = windows.python(*SIDECAR, "doctor", log, *broker)
        assert f'Next: sidecar run "{log}" --broker' in checked
        assert "Matches: 5." in windows.python(*SIDECAR, "backup", "saved")
        assert "is in use" in windows.python(*SIDECAR, "restore", "saved", "--replace", code=2)

        daemon.process.send_signal(signal.SIGINT)  # which Wine turns into Ctrl-C
        assert daemon.wait() == 0
        assert not re.search("Traceback|lost|without waiting", daemon.output)

    assert list(windows.drive.glob("users/*/AppData/Local/game-sidecar/sidecar.db"))
    assert "Matches: 5." in windows.python(*SIDECAR, "restore", "saved", "--state", r"C:\restored")
    assert NICKNAME in windows.python(*SIDECAR, "players", "list", "--state", r"C:\restored")


@pytest.mark.parametrize(("folder", "followed"), [("one", r"one\games.log"), ("many", "many")])
def test_the_game_may_do_anything_to_its_log(windows, folder, followed):
    printed = windows.python(Path(__file__).with_name("rotations.py"), folder, followed)
    assert re.findall(r"(?m)^line (\d+)$", printed) == list("01234567")


def test_an_empty_pipe_is_not_waited_for(windows):
    assert windows.python("-c", PIPE).split() == ["None", "[b'line']", "None", "True"]


def test_a_glob_reaches_the_command_whole(windows):
    (windows.drive / "logs").mkdir()
    for name in ("a.log", "b.log"):
        (windows.drive / "logs" / name).write_bytes(GAMES[:5000])
    checked = windows.python(*SIDECAR, "doctor", r"logs\*.log", "--embedded-port", 0)
    assert r"Next: sidecar run logs\*.log" in checked


def test_replay_reads_a_pipe_and_writes_its_page_again(windows):
    (windows.drive / "report.html").write_text("<html>")
    windows.python(*SIDECAR, "replay", "-", "--html", "report.html", stdin=GAMES)
    assert NICKNAME in (windows.drive / "report.html").read_text()


def test_demo(windows):
    assert f"alias alert: {NEW_NAME} is {OLD_NAME}" in windows.python(*SIDECAR, "demo", "--speed", 1000)
    assert not list(windows.drive.glob("users/**/sidecar-demo-*"))
