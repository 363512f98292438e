"""The commands, and a real daemon, with their state in PostgreSQL."""

import json

import pytest

from sidecar.ids import name_id
from sidecar.match.aggregates import ACCOUNTS
from sidecar.pipeline import AGGREGATES
from sidecar.store import Store
from tests.store.relay import Relay
from tests.support.command import native, running, sidecar
from tests.support.invented import free_for_all
from tests.support.mosquitto import Collector, Mosquitto
from tests.support.postgresql import PASSWORD, shared_cluster
from tests.support.stored import bytes_in, on_postgresql, spelled
from tests.support.waiting import wait_until

pytestmark = on_postgresql
MARNIX = name_id("Marnix")


def test_the_commands_use_it_and_never_show_its_password(state, tmp_path):
    def said(*args, code=0):
        done = sidecar(*args, "--state", spelled(state), cwd=tmp_path)
        assert done.returncode == code, done.stderr
        assert PASSWORD not in done.stdout + done.stderr
        return done.stdout + done.stderr

    log = tmp_path / "games.log"
    log.write_bytes(native(free_for_all(1, seconds=120)))
    assert f"nothing in {state} yet" in said("doctor", log, "--embedded-port", 0)
    assert "nothing is stored" in said("export", MARNIX, code=2)
    assert f"Kept in {state}" in " ".join(said("replay", log).split())
    said("players", "watch", MARNIX)
    assert json.loads(said("export", MARNIX))["watchlist"]
    assert list(tmp_path.iterdir()) == [log]


@pytest.mark.mosquitto
def test_a_daemon_rides_out_a_crash_and_a_lost_answer_and_scrubs_its_own_journal(state, tmp_path):
    log, output, cluster = tmp_path / "games.log", tmp_path / "output", shared_cluster()
    here, elsewhere = ({"SIDECAR_JOURNALS": str(tmp_path / name)} for name in ("here", "elsewhere"))

    def write(events):
        with log.open("ab") as file:
            file.write(native(events))

    log.touch()
    with Mosquitto(tmp_path) as broker, Collector(broker.port) as seen, Relay(state, cluster.port) as relay:
        command = ("run", log, "--broker", broker.url, "--no-console", "--state")
        with running(*command, spelled(relay.url), output=output, env=here):
            seen.wait("sidecar/game/status", timeout=60)
            second = sidecar(*command, spelled(state), env=elsewhere)
            assert (second.returncode, second.stderr.count("\n")) == (2, 1)
            assert "already serves game" in second.stderr
            write(free_for_all(1, seconds=120))
            seen.wait("sidecar/game/match")

            cluster.stop(crash=True)
            write(free_for_all(2, seconds=120))
            wait_until(lambda: "cannot reach" in output.read_text())
            cluster.start()
            seen.wait("sidecar/game/match", count=2)

            relay.lose_commit_of = b"accounts"
            write(free_for_all(3, seconds=120) + free_for_all(4)[:40])
            wait_until(lambda: len({each.payload["id"] for each in seen.on("sidecar/game/match")}) == 3)
            assert relay.lost == 1
            with Store(state, AGGREGATES) as store:
                assert store.load().table(ACCOUNTS).get(MARNIX).matches == 3

            assert b"Marnix" in bytes_in(tmp_path / "here")
            erased = sidecar(
                "forget", MARNIX, "--state", spelled(state), env={"SIDECAR_JOURNALS": str(tmp_path / "none")}
            )
            assert "write-ahead log" in erased.stdout
            assert "not yet masked" not in erased.stdout
            assert b"Marnix" not in bytes_in(tmp_path / "here")
    assert not any(text in output.read_text() for text in ("Traceback", PASSWORD))
