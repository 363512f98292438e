import time

import pytest

from sidecar.sources import file
from sidecar.sources.file import ChangeDetector


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "_TRUSTED_S", 600)
    path = tmp_path / "games.log"
    path.write_text("one\n")
    return path


def begun(log, monkeypatch, *, age_ns=10**9):
    quiet, stat = ChangeDetector(log), log.stat()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: stat.st_ctime_ns + age_ns)
        quiet.remember(stat)
    return quiet


def replace(log):
    log.rename(log.with_suffix(".1"))
    log.write_text("two\n")


@pytest.mark.parametrize(
    "change", [lambda log: log.write_text("one\ntwo\n"), lambda log: log.unlink(), replace]
)
def test_any_change_to_the_log_is_seen(log, monkeypatch, change):
    quiet = begun(log, monkeypatch)
    assert quiet.is_unchanged()
    change(log)
    assert not quiet.is_unchanged()


def test_a_log_that_was_written_this_instant_is_not_taken_for_quiet(log, monkeypatch):
    assert not begun(log, monkeypatch, age_ns=1).is_unchanged()


def test_stat_is_trusted_only_for_a_while(log, monkeypatch):
    monkeypatch.setattr(file, "_TRUSTED_S", 0)
    assert not begun(log, monkeypatch).is_unchanged()
