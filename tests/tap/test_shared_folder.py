"""The tap's log, when others are at work in its folder."""

import os
import signal
import time

import pytest

from sidecar.events import Join
from tests.support.openarena import Bot, Match, playing
from tests.support.tapped import CVARS, events_of, put_tap

pytestmark = pytest.mark.arena


def endless(character):
    return [Match("oa_dm1", [Bot(character)], minutes=0)]


def wait_for(text, path):
    deadline = time.monotonic() + 30
    while not (path.exists() and text.encode() in path.read_bytes()):
        assert time.monotonic() < deadline, f"{path.name} never held {text!r}"
        time.sleep(0.05)


def test_a_second_server_in_the_same_home_says_so_and_writes_nothing(tmp_path):
    log = put_tap(tmp_path)
    with playing(tmp_path, endless("Sarge"), cvars=CVARS):
        wait_for("Sarge", log)
        (tmp_path / "console.txt").unlink()
        with playing(tmp_path, endless("Grunt"), cvars=CVARS) as second:
            second.wait_for("Grunt")
            wait_for("another server", tmp_path / "console.txt")
    assert [event.name for event in events_of(log.read_bytes()) if isinstance(event, Join)] == ["Sarge"]


def test_a_second_server_cannot_take_the_log_between_two_files(tmp_path):
    log = put_tap(tmp_path)
    with playing(tmp_path, endless("Sarge"), cvars=CVARS) as first:
        wait_for("Sarge", log)
        os.kill(first.process.pid, signal.SIGSTOP)
        try:
            log.rename(log.with_suffix(".jsonl.1"))
            (tmp_path / "console.txt").unlink()
            with playing(tmp_path, endless("Grunt"), cvars=CVARS):
                wait_for("another server", tmp_path / "console.txt")
            assert not log.exists()
        finally:
            os.kill(first.process.pid, signal.SIGCONT)
        wait_for("Sarge", log)


def test_waiting_for_the_disk_ends_when_it_fails(tmp_path):
    put_tap(tmp_path).mkdir()
    with playing(tmp_path, [Match("oa_dm3", [Bot("Sarge")] * 12, minutes=0)], fast=True, cvars=CVARS):
        wait_for("Dropping records", tmp_path / "console.txt")
