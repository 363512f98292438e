"""Each way of delivering a log gives the same lines, at its limits and when the sender changes."""

import gzip
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from sidecar.parsers import Reader
from sidecar.sources import http, read_finished, udp
from sidecar.sources import lines as docker
from sidecar.sources.folder import FolderFollower
from sidecar.sources.stdin import BURST_BYTES, StdinSource
from tests.support import needs
from tests.support.command import native, running, sidecar
from tests.support.invented import free_for_all
from tests.support.mosquitto import Collector
from tests.support.waiting import wait_until

HALF_LIFE = sorted((Path(__file__).parents[1] / "parsers/odd").glob("hl-*.log"))
HEAD = b"\xff" * 4 + b"R"


def drain(source):
    return [line for batch in iter(source.read, None) for line in batch.lines]


def gather(feed, number):
    lines = []
    wait_until(lambda: lines.extend(drain(feed)) or len(lines) >= number)
    return lines


def deliver(feed, port, body, server="a", run="1"):
    """The status, and the lines that the feed gave."""

    def send():
        with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
            headers = {"X-LogBytes-BeginOffset": 0, "X-Server-Addr": server, "X-Server-Instance-Token": run}
            connection.request("POST", "/", body, headers)
            return connection.getresponse().status

    lines = []
    with ThreadPoolExecutor() as pool:
        status = pool.submit(send)
        wait_until(lambda: lines.extend(drain(feed)) or feed.confirm() or status.done())
    return status.result(), lines


@pytest.fixture
def port():
    return needs.free_port()


@pytest.mark.parametrize("log", HALF_LIFE, ids=lambda path: path.stem)
def test_half_life_logs_give_the_same_events_by_every_route(log, port):
    data = log.read_bytes()
    lines = [line for batch in read_finished(log) for line in batch.lines]
    expected = Reader().feed(lines)
    assert expected
    with log.open("rb") as file:
        assert Reader().feed(drain(StdinSource(fd=file.fileno()))) == expected
    with closing(http.HttpFeed(f"http://:{port}", None, None)) as feed:
        assert Reader().feed(deliver(feed, port, data)[1]) == expected
    with (
        closing(udp.UdpFeed(f"udp://:{port}", None, None)) as feed,
        socket.socket(type=socket.SOCK_DGRAM) as game,
    ):
        for line in lines:
            game.sendto(HEAD + line + b"\n\0", ("127.0.0.1", port))
        assert Reader().feed(gather(feed, len(lines))) == expected


def test_http_restart_takeover_and_size(port, monkeypatch):
    monkeypatch.setattr(http, "RESTART_S", 0.05)
    with closing(http.HttpFeed(f"http://:{port}", None, None)) as feed:
        assert (deliver(feed, port, b"a\n"), feed.new_stream) == ((200, [b"a"]), False)
        assert (deliver(feed, port, b"a\n", run="2"), feed.new_stream) == ((200, [b"a"]), True)
        assert deliver(feed, port, b"late\n", run="1") == (409, [])
        assert deliver(feed, port, b"b\n", server="b") == (409, [])
        monkeypatch.setattr(http, "SILENCE_S", 0)
        assert (deliver(feed, port, b"b\n", server="b"), feed.new_stream) == ((200, [b"b"]), True)
        monkeypatch.setattr(http, "MAX_BODY_BYTES", 10)
        assert deliver(feed, port, b"x" * 11, server="b") == (413, [])


def test_udp_takeover_size_and_rate(port, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0.0)
    monkeypatch.setattr(udp, "time", clock)
    monkeypatch.setattr(udp, "MAX_PER_SECOND", 2)
    with (
        closing(udp.UdpFeed(f"udp://:{port}", None, None)) as feed,
        socket.socket(type=socket.SOCK_DGRAM) as one,
        socket.socket(type=socket.SOCK_DGRAM) as two,
    ):
        one.sendto(HEAD + b"x" * udp.MAX_DATAGRAM_BYTES, ("127.0.0.1", port))
        wait_until(lambda: feed.skips.take()["datagram too long"])
        for line in (b"a", b"b", b"c"):
            one.sendto(HEAD + line, ("127.0.0.1", port))
        wait_until(lambda: feed.skips.take()["more than 2 datagrams in a second"])
        assert (drain(feed), feed.new_stream) == ([b"a", b"b"], False)
        clock.monotonic = lambda: udp.SILENCE_S
        two.sendto(HEAD + b"d", ("127.0.0.1", port))
        assert (gather(feed, 1), feed.new_stream) == ([b"d"], True)


def test_a_pipe_that_is_never_quiet_turns_live():
    out, into = os.pipe()
    with open(out, "rb"), open(into, "wb", buffering=0) as server:  # noqa: PTH123
        source = StdinSource(fd=out, clock=count(step=0.25).__next__)
        for _ in range(8):
            server.write(b"history\n" * (BURST_BYTES // 8))
            assert source.read().old
            assert source.read() is None
            assert source.awaits_history
        ages = [server.write(b"play\n") and source.read().old for _ in range(8)]
    assert ages[0]
    assert not any(ages[4:])


def test_the_daemon_publishes_from_a_pipe_that_is_never_quiet(tmp_path, port):
    output, program = tmp_path / "output", Path(sys.executable).with_name("sidecar")
    command = [program, "run", "-", "--state", tmp_path / "s", "--embedded-port", str(port)]
    with (
        output.open("wb") as out,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, stderr=out, bufsize=0) as daemon,
    ):
        wait_until(lambda: "sidecar watch" in output.read_text())
        with Collector(port) as seen:

            def is_live_after_a_line():
                daemon.stdin.write(b"\n")
                return seen.on("sidecar/game/health", lambda health: health["state"] == "live")

            wait_until(is_live_after_a_line, timeout=20)
            daemon.stdin.write(native(free_for_all(1, seconds=100)))
            assert seen.wait("sidecar/game/match")[0].payload["players"]


def test_a_folder_of_very_many_deleted_and_compressed_files(tmp_path):
    paths = [tmp_path / f"L{number}.log" for number in range(600)]
    for number, path in enumerate(paths):
        path.write_text(f"{number}\n")
        os.utime(path, (1000 + number, 1000 + number))
    with closing(FolderFollower(tmp_path)) as folder:
        cursor = folder.read().cursor
    packed = tmp_path / "L0.log.gz"
    packed.write_bytes(gzip.compress(b"0\nlast words\n"))
    os.utime(packed, (1000, 1000))
    paths[0].unlink()
    with closing(FolderFollower(tmp_path, cursor)) as folder:
        paths[1].unlink()
        assert drain(folder) == [b"last words", *(b"%d" % number for number in range(2, 600))]
        paths[-1].unlink()
        (tmp_path / "next.log").write_text("next\n")
        assert gather(folder, 1) == [b"next"]


def test_a_folder_through_the_daemon(tmp_path, port):
    logs, output = tmp_path / "logs", tmp_path / "output"
    logs.mkdir()
    with running("run", logs, "--state", tmp_path / "s", "--embedded-port", port, output=output):
        wait_until(lambda: "sidecar watch" in output.read_text())
        with Collector(port) as seen:
            for number in (1, 2):
                (logs / f"L{number}.log").write_bytes(native(free_for_all(number, seconds=100)))
                wait_until(lambda ended=number: output.read_text().count("match ended") == ended)
            assert seen.wait("sidecar/game/match")[0].payload["players"]


def test_the_report_counts_skipped_lines(tmp_path):
    (tmp_path / "log").write_bytes(native(free_for_all(1, seconds=20)) + b"x" * 70_000 + b"\n")
    assert "1 line skipped as too long" in " ".join(sidecar("replay", tmp_path / "log").stdout.split())


@pytest.mark.parametrize("zone", [b"Z", b"+02:00"])
def test_dockers_time_in_any_zone(zone):
    assert docker._without_time(b"2020-01-02T03:04:05.000000000" + zone + b" L a") == b"L a"
