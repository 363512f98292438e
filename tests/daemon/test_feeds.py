"""Every kind of source, through the real command on loopback."""

import socket
import time
from contextlib import closing
from http.client import HTTPConnection

import pytest

from sidecar.errors import SidecarError
from sidecar.sources import locate
from sidecar.sources.feed import OTHER_SERVER, WRONG_SECRET
from sidecar.sources.udp import UdpFeed, parse_datagram
from tests.support import needs
from tests.support.command import native, replayed, running, sidecar
from tests.support.invented import free_for_all
from tests.support.mosquitto import Collector, Mosquitto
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
                seen.wait(f"sidecar/game-{name}/match")[0].payload for name in ("file", udp, http)
            )
    assert first["players"]
    assert [each["players"] for each in others] == [first["players"]] * 2


def test_a_match_carries_on_after_a_kill_and_the_secret_is_never_logged(tmp_path):
    output, port, broker = tmp_path / "output", needs.free_port(), needs.free_port()
    command = "run", f"http://:{port}", "--state", tmp_path / "s", "--embedded-port", broker
    env, cut = {"SIDECAR_FEED_SECRET": "sesame"}, LOG.index(b"\n", len(LOG) // 2) + 1
    with running(*command, output=output, env=env) as daemon:
        wait_until(lambda: "sidecar watch" in output.read_text())
        assert [post(port, "/sesame1", 0, LOG) for _ in range(2)] == [403, 403]
        assert post(port, "/sesame", 0, LOG[:cut]) == 200
        wait_until(lambda: WRONG_SECRET in output.read_text())
        daemon.kill()
        daemon.wait()
    with running(*command, output=output, env=env):
        wait_until(lambda: output.read_text().count("sidecar watch") == 2)
        with Collector(broker) as seen:
            assert post(port, "/?token=sesame", 0, LOG[:cut]) == 200
            assert post(port, "/?token=sesame", cut, LOG[cut:]) == 200
            summary = seen.wait("sidecar/game/match")[0].payload
    (tmp_path / "log").write_bytes(LOG)
    whole = next(body for _, body in replayed(tmp_path / "log") if body and "map" in body)
    assert summary["players"] == whole["players"]
    assert "sesame" not in output.read_text()
    assert output.read_text().count(WRONG_SECRET) == 1


def test_a_second_udp_server_is_skipped():
    port = needs.free_port()
    with closing(UdpFeed(f"udp://:{port}", None, None)) as feed:
        with socket.socket(type=socket.SOCK_DGRAM) as one, socket.socket(type=socket.SOCK_DGRAM) as two:
            one.sendto(HEAD + b"RL one", ("127.0.0.1", port))
            two.sendto(HEAD + b"RL two", ("127.0.0.1", port))
        wait_until(lambda: feed.skips.take()[OTHER_SERVER])
        assert feed.read().lines == [b"L one"]


def test_no_wider_than_loopback_without_a_secret(monkeypatch):
    monkeypatch.setattr(socket, "socket", lambda *_: pytest.fail("a socket was opened"))
    with pytest.raises(SidecarError, match="feed_secret"):
        UdpFeed("udp://0.0.0.0:27500", None, None)


def test_stdin_ends_the_match_and_the_daemon(tmp_path):
    cut = b"".join(LOG.splitlines(keepends=True)[:-3]).decode()
    done = sidecar("run", "-", "--state", tmp_path, "--embedded-port", 0, input=cut)
    assert done.returncode == 0
    assert "match ended" in done.stdout + done.stderr


@pytest.mark.mosquitto
def test_finished_matches_in_a_pipe_are_published(tmp_path):
    (tmp_path / "log").write_bytes(log := LOG + native(free_for_all(2, seconds=100)))
    expected = [body for topic, body in replayed(tmp_path / "log") if topic.endswith("/match")]
    with Mosquitto(tmp_path) as broker, Collector(broker.port) as seen:
        done = sidecar("run", "-", "--state", tmp_path / "s", "--broker", broker.url, input=log.decode())
        assert done.returncode == 0
        published = seen.wait("sidecar/game/match", count=2)
        for player in expected[-1]["players"]:
            assert seen.wait(f"sidecar/game/skill/{player['id']}")[-1].payload["final"]
    assert [each.payload["players"] for each in published] == [each["players"] for each in expected]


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
