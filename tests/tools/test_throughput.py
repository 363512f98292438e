import pytest

from tests.support.needs import BOT_GAMES
from tools.benchmarks.mtail import MiscountError, Mtail, as_valid_utf8
from tools.benchmarks.throughput import QUAKE_KILL, Part, catch_up, measure, to_events

KILL = b"  0:01 Kill: 0 1 2: Ann killed Bob by MOD_GAUNTLET\n"
WITH_LATIN1 = KILL * 999 + KILL.replace(b"Ann", b"Ren\xe9e")


@pytest.mark.parametrize("work", [to_events, catch_up])
def test_both_sides_are_measured(work):
    lines, ours, theirs = measure(Part("", QUAKE_KILL, work), [BOT_GAMES], runs=1)
    assert lines > 1000
    assert 0 < ours < float("inf")
    assert 0 < theirs < float("inf")


def test_a_log_that_mtail_gives_up_on_is_not_timed(tmp_path, monkeypatch):
    monkeypatch.setattr("tools.benchmarks.mtail.MIN_LINES", 2000)
    with pytest.raises(MiscountError, match="mtail counted 1000 kills, and grep 2000"):
        Mtail(tmp_path / "raw", WITH_LATIN1, QUAKE_KILL).lines_per_cpu_s()


def test_mtail_counts_every_kill_once_the_log_is_valid_utf8(tmp_path):
    log = WITH_LATIN1 + KILL.replace(b"Ann", "Zoë \ufffd".encode())
    assert len(as_valid_utf8(log)) == len(log)
    assert Mtail(tmp_path / "valid", as_valid_utf8(log), QUAKE_KILL).lines_per_cpu_s() > 0
