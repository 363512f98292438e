"""What a daemon with several servers says and keeps while something that it needs is away."""

import errno
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import pytest

from sidecar.analysis import shipped
from sidecar.analysis.skill.model import model_name
from sidecar.mqtt import publisher
from sidecar.pipeline import AGGREGATES
from sidecar.store import Store
from tests.integration.durability.forked import daemon
from tests.integration.durability.outcome import (
    ask,
    match,
    online,
    play_everywhere,
    stored,
    summaries_everywhere,
    write,
)
from tests.support.stored import put_model
from tests.support.waiting import wait_until

pytestmark = pytest.mark.mosquitto

STOP_S = 5


def assert_told_once(run, trouble, relief):
    run.says(relief)
    run.stop()
    (complaint,) = run.complaints()
    assert trouble in complaint
    assert len(run.lines(relief)) == 1


def in_trouble(seen, servers):
    for server in servers:
        seen.wait(f"sidecar/{server}/health", lambda body: body["state"] == "trouble")


@contextmanager
def locked(state):
    with closing(sqlite3.connect(state / "sidecar.db", isolation_level=None, timeout=20)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def test_a_broker_that_goes_down_and_comes_back_empty(tmp_path, broker, seen, logs):
    with daemon(tmp_path, broker, *logs.values()) as run:
        online(seen, 3)
        broker.stop()
        play_everywhere(logs, 0)
        run.says("match ended", 3)
        run.says("no broker")
        os.kill(run.process.pid, signal.SIGSTOP)  # or it might be back before the subscriber is
        broker.start()
        assert seen.subscribed.wait(20)
        os.kill(run.process.pid, signal.SIGCONT)
        summaries_everywhere(seen, logs, 0)
        assert_told_once(run, "no broker", "the broker is back")


def expect_answers_sooner():
    publisher._ACKNOWLEDGE_S = 2.0


def test_a_broker_that_stops_answering(tmp_path, broker, seen, logs):
    with daemon(tmp_path, broker, *logs.values(), prepare=[expect_answers_sooner]) as run:
        online(seen, 3)
        broker.process.send_signal(signal.SIGSTOP)
        play_everywhere(logs, 0)
        run.says("no broker")
        play_everywhere(logs, 3)
        run.says("match ended", 6)
        broker.process.send_signal(signal.SIGCONT)
        summaries_everywhere(seen, logs, 0)
        summaries_everywhere(seen, logs, 3)
        assert_told_once(run, "stopped answering", "the broker is back")


def test_a_locked_database_holds_up_only_what_must_be_stored(tmp_path, broker, seen, logs):
    *ending, playing = logs
    with daemon(tmp_path, broker, *logs.values()) as run:
        online(seen, 3)
        with locked(tmp_path / "state"):
            play_everywhere({server: logs[server] for server in ending}, 0)
            in_trouble(seen, ending)
            unfinished, _, end = match(2).rstrip().rpartition(b"\n")
            write(logs[playing], unfinished + b"\n")
            seen.wait(f"sidecar/{playing}/teams", timeout=4)
            for server in logs:
                ask(seen, server)
            assert not seen.on("sidecar/+/match")
        write(logs[playing], end + b"\n")
        summaries_everywhere(seen, logs, 0)
        assert_told_once(run, "locked by another program", "working again")
    assert len(seen.on("sidecar/+/match")) == 3


class SmallDisk:
    """A tmpfs where this user may mount one. Elsewhere a limit on file sizes makes the same writes fail."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder]
        self._mounted = shutil.which("mount") and not subprocess.run(mount, capture_output=True).returncode

    def fill(self, pid):
        if not self._mounted:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (8192, resource.RLIM_INFINITY))
            return
        with pytest.raises(OSError, match=str(errno.ENOSPC)):
            (self.folder / "filler").write_bytes(bytes(17 << 20))

    def free(self, pid):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        (self.folder / "filler").unlink(missing_ok=True)

    def close(self):
        if self._mounted:
            subprocess.run(["umount", self.folder], check=True)


@pytest.mark.parametrize("first_to_fail", ["journals", "sidecar.db"])
def test_a_full_disk(tmp_path, broker, seen, logs, first_to_fail):
    with (
        closing(SmallDisk(tmp_path / "disk")) as disk,
        daemon(tmp_path, broker, *logs.values(), state=disk.folder) as run,
    ):
        online(seen, 3)
        if first_to_fail == "journals":
            disk.fill(run.process.pid)
            play_everywhere(logs, 0)
        else:
            with locked(disk.folder):  # keeps the journalled matches from the store until the disk is full
                play_everywhere(logs, 0)
                in_trouble(seen, logs)
                disk.fill(run.process.pid)
        for server in logs:
            seen.wait(
                f"sidecar/{server}/health",
                lambda body: all(word in (body.get("trouble") or "") for word in (first_to_fail, "the disk")),
            )
        play_everywhere(logs, 3)
        disk.free(run.process.pid)
        summaries_everywhere(seen, logs, 0)
        summaries_everywhere(seen, logs, 3)
        assert_told_once(run, "will keep trying", "working again")
        assert len(stored(disk.folder)["matches"]) == len(seen.on("sidecar/+/match")) == 6


def ship_from(folder):
    shipped.MODELS = folder


@pytest.mark.parametrize("damaged", ["identity.json", "skill.json"])
def test_a_damaged_install_stops_the_daemon_as_it_starts(tmp_path, broker, logs, damaged):
    models = shutil.copytree(shipped.MODELS, tmp_path / "models")
    (models / damaged).write_bytes((models / damaged).read_bytes()[:99] + b"\xff\0")
    with daemon(tmp_path, broker, *logs.values(), prepare=[partial(ship_from, models)]) as run:
        assert run.exit_code() != 0
    (complaint,) = run.lines("reinstall game-sidecar", "Traceback")
    assert damaged in complaint


def test_a_damaged_model_in_the_store_gives_way_to_the_shipped_one(tmp_path, broker, seen, logs):
    with Store(tmp_path / "state", AGGREGATES) as store:
        put_model(store, model_name("invented"), b'{"format":1,"par\0\0')
    with daemon(tmp_path, broker, *logs.values()) as run:
        online(seen, 3)
        play_everywhere(logs, 0)
        summaries_everywhere(seen, logs, 0)
        run.stop()
    (complaint,) = run.complaints()
    assert "model" in complaint
    assert seen.on("sidecar/+/skill/+", lambda body: body["final"])


@pytest.mark.parametrize("trouble", ["dead broker", "stopped broker", "locked database"])
def test_sigterm_is_prompt_in_any_trouble_and_loses_nothing(tmp_path, broker, seen, logs, trouble):
    with daemon(tmp_path, broker, *logs.values()) as run, ExitStack() as stack:
        online(seen, 3)
        if trouble == "locked database":
            stack.enter_context(locked(tmp_path / "state"))
        elif trouble == "stopped broker":
            broker.process.send_signal(signal.SIGSTOP)
        else:
            broker.stop()
        play_everywhere(logs, 0)
        run.says(*(("locked",) if trouble == "locked database" else ("match ended", 3)))
        assert run.stop() < STOP_S
        assert not run.lines("without waiting", "Traceback")
    broker.stop()
    wait_until(lambda: not seen.subscribed.is_set())
    broker.start()
    assert seen.subscribed.wait(20)
    with daemon(tmp_path, broker, *logs.values()):
        summaries_everywhere(seen, logs, 0)


def hang_in_the_store():
    def commit(*_, **__):
        print("hanging", flush=True)
        time.sleep(60)

    Store.commit = commit


def test_sigterm_does_not_wait_for_a_write_that_hangs(tmp_path, broker, seen, logs):
    with daemon(tmp_path, broker, *logs.values(), prepare=[hang_in_the_store]) as run:
        online(seen, 3)
        play_everywhere(logs, 0)
        run.says("hanging")
        assert run.stop() < STOP_S
    with daemon(tmp_path, broker, *logs.values()):
        summaries_everywhere(seen, logs, 0)
