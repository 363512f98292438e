"""Metrics and health checks, from a real daemon."""

import json
import socket
import time
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
from aiohttp.test_utils import TestClient, TestServer
from prometheus_client.parser import text_string_to_metric_families

from sidecar.daemon.monitoring import STUCK_S, DaemonState, Probes
from tests.support import needs
from tests.support.command import native, running, sidecar
from tests.support.invented import free_for_all
from tests.support.mosquitto import Mosquitto


def get(port, path):
    try:
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}", timeout=20) as answer:
            return answer.status, answer.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""


def metrics(port):
    families = text_string_to_metric_families(get(port, "/metrics")[1])
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def until(look, holds):
    deadline = time.monotonic() + 60
    while not holds(seen := look()):
        assert time.monotonic() < deadline, seen
        time.sleep(0.1)
    return seen


@pytest.mark.mosquitto
def test_metrics_and_health_follow_the_log_and_the_broker(tmp_path):
    log, port, events = tmp_path / "games.jsonl", needs.free_port(), free_for_all(1, seconds=100)
    log.touch()
    arguments = ("run", log, "--state", tmp_path / "state", "--no-console")
    env = {"SIDECAR_METRICS__PORT": str(port)}
    with (
        Mosquitto(tmp_path) as broker,
        running(*arguments, "--broker", broker.url, output=tmp_path / "out", env=env),
    ):
        until(lambda: get(port, "/health"), lambda seen: seen[0] == 200 and '"live"' in seen[1])
        broker.stop()
        _, body = until(lambda: get(port, "/health"), lambda seen: seen[0] == 503)
        assert json.loads(body)["servers"]["game"]["problem"] == "no connection to the broker"
        assert get(port, "/alive")[0] == 200

        log.write_bytes(native(events) + b"not an event\n")
        seen = until(lambda: metrics(port), lambda seen: seen.get(("sidecar_outbox_messages", "game")))
        seen = until(lambda: metrics(port), lambda seen: seen["sidecar_matches_total", "game"] == 1)
        assert seen["sidecar_lines_total", "game", "yes"] == len(events)
        assert seen["sidecar_lines_total", "game", "no"] == 1
        assert seen["sidecar_broker_connected", "game"] == 0
        assert seen["sidecar_tick_seconds_sum", "game"] > 0
        assert seen["process_resident_memory_bytes",] > 0

        broker.start()
        seen = until(lambda: metrics(port), lambda seen: seen.get(("sidecar_outbox_messages", "game")) == 0)
        assert seen["sidecar_broker_connected", "game"] == 1
        until(lambda: metrics(port), lambda seen: seen["sidecar_lag_bytes", "game"] == 0)
        assert get(port, "/health")[0] == 200


def test_a_port_that_is_taken_gets_one_line(tmp_path):
    (log := tmp_path / "games.log").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        env = {"SIDECAR_METRICS__PORT": str(taken.getsockname()[1])}
        done = sidecar("run", log, "--state", tmp_path, "--embedded-port", 0, "--no-console", env=env)
    assert done.returncode == 2
    assert "address already in use" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


async def test_a_daemon_whose_rounds_have_stopped_is_not_alive():
    scheduler = SimpleNamespace(health={}, polled_at=time.monotonic() - STUCK_S - 1)
    app = Probes(DaemonState(scheduler, [], {}, None, None)).runner().app
    async with TestClient(TestServer(app)) as client:
        assert [(await client.get(path)).status for path in ("/alive", "/health")] == [503, 503]
        scheduler.polled_at = time.monotonic()
        assert [(await client.get(path)).status for path in ("/alive", "/health")] == [200, 200]
