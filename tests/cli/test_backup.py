"""`sidecar backup` and `restore` around a real daemon."""

import pytest

from sidecar.pipeline import AGGREGATES
from sidecar.store import Store
from tests.support.command import native, running, sidecar
from tests.support.invented import free_for_all
from tests.support.mosquitto import Collector, Mosquitto
from tests.support.stored import contents

MATCHES = [native(free_for_all(seed, seconds=200, pact=(0, 1))) for seed in range(7)]


def learned(state):
    with Store(state, AGGREGATES) as store:
        tables, cases, matches, *_ = contents(store.load())
    accounts = {key: account.matches for key, account in tables["accounts", ""].items()}
    return accounts, set(cases), matches


@pytest.mark.mosquitto
def test_after_a_restore_the_daemon_learns_what_it_missed_and_repeats_no_alert(tmp_path):
    log, state, backup = tmp_path / "games.log", tmp_path / "state", tmp_path / "backup"
    log.touch()

    def play(seen, matches):
        seen.wait("sidecar/game/health", lambda health: health["state"] == "live", timeout=60)
        count = len(seen.on("sidecar/game/match")) + len(matches)
        with log.open("ab") as file:
            file.write(b"".join(matches))
        seen.wait("sidecar/game/match", count=count, timeout=60)

    def daemon(broker):
        flags = ("--state", state, "--broker", broker.url, "--no-console")
        return running("run", log, *flags, output=tmp_path / "output")

    with Mosquitto(tmp_path) as broker, Collector(broker.port) as seen, daemon(broker):
        play(seen, MATCHES[:1])
        assert "Matches: 1." in sidecar("backup", backup, "--state", state).stdout
        play(seen, MATCHES[1:])
        seen.wait("sidecar/game/alerts/pact")
        refused = sidecar("restore", backup, "--replace", "--state", state)
        assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
        assert "is in use" in refused.stderr
    before = learned(state)

    assert "Matches: 1." in sidecar("restore", backup, "--replace", "--state", state).stdout
    with Mosquitto(tmp_path) as broker, Collector(broker.port) as seen, daemon(broker):
        play(seen, [])
    assert learned(state) == before
    assert len(before[2]) == len(MATCHES)
    assert [each.payload for each in seen.on("sidecar/game/alerts/#") if not each.payload["backlog"]] == []
