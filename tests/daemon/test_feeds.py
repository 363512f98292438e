"""Every kind of source, through the real command on loopback."""

import socket
import time
from http.client import HTTPConnection

import pytest

from sidecar.errors import SidecarError
from sidecar.sources.feed import WRONG_SECRET
from sidecar.sources.opening import locate
from sidecar.sources.udp import UdpFeed, parse_datagram
from tests.support import needs
from tests.support.command import native, running, sidecar
from tests.support.invented import free_for_all
from tests.support.mosquitto import Collector
from tests.support.waiting import wait_until

LOG = native(free_for_all(1, seconds=100))
HEAD = b"\xff" * 4


def post(port, target, begin, body, server="a"):
    connection = HTTPConnection("127.0.0.1", port, timeout=20)
    connection.request("POST", target, body, {"X-LogBytes-BeginOffset": begin, "X-Server-Addr": server})
    status = connection.getresponse().status
    connection.close()
    return status


def test_file_udp_and_http_give_one_summary(tmp_path):
    file, output = tmp_path / "file.log", tmp_path / "output"
    file.touch()
    udp, http, broker = (needs.free_port() for _ in range(3))
    logs = file, f"udp://:{udp}", f"http://:{http}"
    with running("run", *logs, "--state", tmp_path / "s", "--embedded-port", broker, output=output):
        wait_until(lambda: "sidecar watch" in output.read_text())
        with Collector(broker) as seen, socket.socket(type=socket.SOCK_DGRAM) as game:
            file.write_bytes(LOG)
            for line in LOG.splitlines(keepends=True):
                game.sendto(HEAD + b"R" + line + b"\0", ("127.0.0.1", udp))
                time.sleep(0.001)
            half = LOG[: LOG.index(b"\n", len(LOG) // 2) + 1]
            assert [post(http, "/", 0, half) for _ in range(2)] == [200, 200]
            assert post(http, "/", 0, half, server="b") == 409
            assert post(http, "/", 0, LOG) == 200
            first, *others = (
                seen.wait(f"sidecar/game-{name}/#", lambda body: bool(body) and "map" in body)[0].payload
                for name in ("file", udp, http)
            )
    assert first["players"]
    assert [each["players"] for each in others] == [first["players"]] * 2


def test_stdin_ends_the_match_and_the_daemon(tmp_path):
    cut = b"".join(LOG.splitlines(keepends=True)[:-3]).decode()
    done = sidecar("run", "-", "--state", tmp_path, "--embedded-port", 0, input=cut)
    assert done.returncode == 0
    assert "match ended" in done.stdout + done.stderr


def test_datagrams():
    for prefix in (b"R", b"S17", b"log "):
        assert parse_datagram(HEAD + prefix + b"L a\nb\n\0", None) == b"L a b"
    assert parse_datagram(HEAD + b"S17L a\n\0", b"17") == b"L a"
    for prefix in (b"R", b"S1", b"S170", b"log "):
        assert parse_datagram(HEAD + prefix + b"L a\n\0", b"17") == WRONG_SECRET


def test_a_taken_port_and_a_pasted_secret_get_clear_messages():
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        with pytest.raises(SidecarError, match="another port"):
            UdpFeed(f"udp://127.0.0.1:{taken.getsockname()[1]}", None, None)
    with pytest.raises(SidecarError, match="feed_secret"):
        locate("http://127.0.0.1:1/secret")
