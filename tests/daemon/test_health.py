"""The `health` topic and the `lobby` request, from the daemon."""

import json

import pytest

from sidecar.answers import Lobby
from sidecar.daemon.log_input import Lag
from sidecar.daemon.scheduler import HealthChecks
from sidecar.events import MatchEnd
from sidecar.sources import Batch
from sidecar.store import Store
from tests.daemon.test_ingest import PACT, Following
from tests.daemon.test_run import ask
from tests.support.command import native, running
from tests.support.invented import free_for_all
from tests.support.mosquitto import Collector, Mosquitto

EVENTS = [event for event in free_for_all(1, seconds=100) if not isinstance(event, MatchEnd)]
UNFINISHED = native(EVENTS)


def checker(following):
    checks = HealthChecks([following.ingester], following.store.id())

    def check(now, trouble=None):
        said = checks.changes(now, {"game": trouble} if trouble else {}).get("game")
        assert said is None or (said.topic, said.retain, said.durable) == ("sidecar/game/health", True, False)
        return said and json.loads(said.payload)

    return check


def behind(health):
    return health["state"], health["behind_bytes"], health["behind_s"]


def test_health_is_told_on_change_and_at_most_once_a_second(tmp_path):
    following = Following(tmp_path)
    following.write(b"")
    with following.daemon():
        check = checker(following)
        first = check(0)
        assert (behind(first), first["game"], first["players"]) == (("live", 0, 0), "", 0)
        assert check(1) is None
        following.write(UNFINISHED)
        following.settle()
        assert check(1.9) is None
        playing = check(2)
        assert (playing["map"], playing["mode"]) == (EVENTS[0].map, EVENTS[0].mode)
        assert playing["players"] == len(following.ingester.pipeline.lobby().players) > 3
        following.write(native([MatchEnd(None)]))
        assert check(3) is None, "a line that has only just come is no delay"
        following.settle()
        assert check(4) == first


def test_lines_that_wait_are_counted_and_trouble_is_named(tmp_path):
    following = Following(tmp_path)
    following.write(UNFINISHED)
    with following.daemon():
        check = checker(following)
        following.write(PACT)
        assert behind(check(10)) == ("live", 0, 0)
        assert behind(check(12)) == ("catching_up", len(PACT), 2)
        following.write(PACT)
        troubled = check(15, "the disk\nis full \udcff")
        assert (behind(troubled), troubled["trouble"]) == (
            ("trouble", 2 * len(PACT), 5),
            "the disk is full ?",
        )
        following.settle()
        assert behind(check(16)) == ("live", 0, 0)


def test_a_log_that_is_missing_or_not_understood_is_trouble(tmp_path):
    following = Following(tmp_path)
    with following.daemon():
        check = checker(following)
        assert check(0)["trouble"] == f"waiting for {following.log} to appear"
        following.write(b'192.0.2.1 - - "GET / HTTP/1.1" 200\n')
        following.settle()
        assert "no known format" in check(1)["trouble"]


def test_a_log_that_is_deleted_is_trouble_until_it_is_back(tmp_path):
    following = Following(tmp_path)
    following.write(PACT)
    with following.daemon():
        following.settle()
        check = checker(following)
        following.log.unlink()
        assert check(0)["state"] == "live", "it may be in mid-rotation"
        assert check(5)["trouble"] == f"the log {following.log} is gone: waiting for it to come back"
        following.log.touch()
        following.settle()
        assert check(6)["state"] == "live"


def test_the_wait_is_that_of_the_oldest_unread_line():
    lag = Lag()
    assert [lag.waited_s(100, 0), lag.waited_s(300, 5)] == [0, 5]
    lag.read(Batch([], done=150))
    assert lag.waited_s(150, 7) == 2
    lag.read(Batch([], done=10))
    assert lag.waited_s(20, 8) == 0, "the log was emptied, so these lines are new"


def test_a_store_keeps_an_id_of_its_own(tmp_path):
    ids = []
    for folder in ("one", "one", "other"):
        with Store(tmp_path / folder, []) as store:
            ids.append(store.id())
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.mosquitto
def test_a_late_reader_gets_health_and_the_lobby_also_after_the_broker_restarts_empty(tmp_path):
    log, topic = tmp_path / "games.log", "sidecar/game/health"
    log.write_bytes(UNFINISHED)
    with Mosquitto(tmp_path) as broker:
        command = ("run", log, "--state", tmp_path / "state", "--broker", broker.url)
        with running(*command, output=tmp_path / "output"):
            with Collector(broker.port) as seen:
                health = seen.wait(topic, lambda body: body["state"] == "live")[-1].payload
                lobby = Lobby.model_validate(ask(seen, "lobby")["data"])
                assert len(lobby.players) == health["players"] > 3
                assert ask(seen, "lobby", match="last")["status"] == "error"
            with Collector(broker.port) as late:
                assert late.wait(topic)[0].payload == health
                late.publish(topic, b"", retain=True)
                late.wait(topic, lambda body: body is None)
            broker.stop()
            broker.start()
            with Collector(broker.port) as later:
                assert later.wait(topic)[0].payload == health
