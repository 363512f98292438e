"""`sidecar run`, as a process, against real brokers."""

import socket

import pytest

from sidecar.daemon.names import name_servers
from sidecar.errors import SidecarError
from sidecar.ids import name_id
from tests.support import needs
from tests.support.command import native, running, sidecar
from tests.support.invented import free_for_all
from tests.support.mosquitto import Collector, Mosquitto
from tests.support.waiting import wait_until

PACT = native([event for seed in range(6) for event in free_for_all(seed, seconds=200, pact=(0, 1))])


def online(status):
    return status["state"] == "online"


def ask(seen, verb, **request):
    transaction = f"t{len(seen.messages)}"
    seen.publish(f"sidecar/game/request/{verb}", request | {"transaction": transaction})
    (answer,) = seen.wait(f"sidecar/game/response/{verb}", lambda body: body["transaction"] == transaction)
    return answer.payload


def test_the_embedded_broker_serves_ratings_the_inbox_and_erasure(tmp_path):
    log, output, port, marnix = (
        tmp_path / "games.log",
        tmp_path / "output",
        needs.free_port(),
        name_id("Marnix"),
    )
    log.write_bytes(PACT)
    state = ("--state", tmp_path / "state")
    with running("run", log, *state, "--embedded-port", port, output=output) as daemon:
        wait_until(lambda: "caught up" in output.read_text())
        assert f"sidecar watch --broker mqtt://127.0.0.1:{port}" in output.read_text()
        with Collector(port) as seen:
            rating = seen.wait(f"sidecar/game/skill/{marnix}")[-1].payload
            (alert,) = ask(seen, "alerts")["data"]
            assert (alert["kind"], alert["backlog"], seen.on("sidecar/+/alerts/#")) == ("pact", True, [])
            known, unknown = ask(seen, "skill", ids=[marnix, "STEAM_0:1:7"])["data"]
            assert known["rating"] == pytest.approx(rating["rating"], abs=1)
            assert unknown["sigma"] > known["sigma"]
            assert ask(seen, "skill", ids="everyone")["status"] == "error"

            assert sidecar("forget", marnix, *state).returncode == 0
            seen.wait(f"sidecar/game/skill/{marnix}", lambda body: body is None)
            wait_until(lambda: ask(seen, "alerts")["data"] == [])
            daemon.terminate()
            seen.wait("sidecar/game/status", lambda body: not online(body))
        assert daemon.wait(10) == 0
    assert "Traceback" not in output.read_text()


@pytest.mark.mosquitto
def test_no_alert_is_lost_while_the_broker_is_away_and_a_killed_daemon_goes_offline(tmp_path):
    log, output = tmp_path / "games.log", tmp_path / "output"
    with Mosquitto(tmp_path) as broker, Collector(broker.port) as seen:
        command = ("run", log, "--state", tmp_path / "state", "--broker", broker.url)
        with running(*command, output=output) as daemon:
            seen.wait("sidecar/game/status", online)
            broker.stop()
            log.write_bytes(PACT)
            wait_until(lambda: output.read_text().count("match ended") == 6)
            daemon.kill()
        broker.start()
        assert seen.subscribed.wait(20)
        with running(*command, output=output) as daemon:
            assert {message.qos for message in seen.wait("sidecar/game/alerts/pact")} == {1}
            seen.wait("sidecar/game/match", count=6)
            daemon.kill()
            seen.wait("sidecar/game/status", lambda body: not online(body))


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = sidecar("run", tmp_path / "games.log", "--state", tmp_path, "--embedded-port", port)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert str(port) in done.stderr


def test_a_log_in_no_known_format_is_called_that(tmp_path):
    log, output = tmp_path / "web.log", tmp_path / "output"
    log.write_text('192.0.2.1 - - "GET / HTTP/1.1" 200\n')
    with running("run", log, "--state", tmp_path / "state", "--embedded-port", 0, output=output):
        wait_until(lambda: "no known format" in output.read_text())


def test_several_logs_are_named_by_what_sets_them_apart():
    assert list(name_servers(["/srv/ffa.log", "/srv/ctf.log"], "eu")) == ["eu-ffa", "eu-ctf"]
    assert list(name_servers(["/srv/a b/main/games.log", "/srv/c/main/games.log"], "eu")) == [
        "eu-a-b",
        "eu-c",
    ]
    with pytest.raises(SidecarError, match="apart"):
        name_servers(["/srv/games.log", "/srv/games.log"], "eu")
