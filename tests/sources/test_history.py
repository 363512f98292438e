"""What lies beside a log at the first start, and a log that is moved away or uploaded again."""

import os
import time
from contextlib import closing

import pytest
from structlog.testing import capture_logs

from sidecar.sources import FileFollower, file
from tests.support.rotating_log import HEADER, Reader, RotatingLog, append, compress, kills, text

LIVE = HEADER + kills(9000, 9010)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "games.log"


def generation(number):
    return HEADER + kills(100 * number, 100 * number + 5)


def write(path, lines, age_s):
    plain = path.with_suffix("") if path.suffix in (".gz", ".xz") else path
    append(plain, lines)
    os.utime(plain, (time.time() - age_s,) * 2)
    if plain != path:
        compress(plain, path.suffix)


def drained(path):
    reader = Reader(path)
    reader.drain()
    reader.stop()
    return reader


@pytest.mark.parametrize("times_kept", [True, False], ids=["times-kept", "copied"])
@pytest.mark.parametrize("restarts", [False, True], ids=["at-once", "restarting"])
@pytest.mark.parametrize(
    "names",
    [
        [*(f"games.log.{number}.gz" for number in range(11, 1, -1)), "games.log.1"],
        ["games.log.3", "games.log.2", "games.log.1"],
        ["games.3.log.xz", "games.2.log", "games.1.log"],
        ["games.log-20251231.gz", "games.log-20260101.xz", "games.log-20260102"],
        ["games-2025-12-31-2359.log.gz", "games-2026-01-01-0000.log"],
    ],
    ids=lambda names: names[0],
)
def test_files_rotated_before_the_first_start_are_the_backlog(path, names, restarts, times_kept):
    for number, name in enumerate(names):
        write(path.with_name(name), generation(number), 3600 * (20 - number) if times_kept else number / 100)
    write(path, LIVE, 1)
    reader = Reader(path)
    while reader.step():
        if restarts:
            reader.stop()
    assert reader.lines == [line for number in range(len(names)) for line in generation(number)] + LIVE
    assert {(batch.old, batch.recent) for batch in reader.batches} == {(True, False)}
    reader.stop()
    append(path, [b"new"])
    RotatingLog(path).rename()
    append(path, generation(50))
    assert reader.drain() == [b"new", *generation(50)]
    reader.stop()


@pytest.mark.parametrize("live", [LIVE, []], ids=["live", "empty"])
def test_the_backlog_ends_where_it_did_however_often_its_reading_is_interrupted(path, live):
    log = RotatingLog(path)
    for number in range(3):
        append(path, generation(number))
        log.rename()
    append(path, live)
    reader = Reader(path)
    reader.step()
    reader.stop()
    append(path, [b"new"])
    log.rename()
    append(path, generation(50))
    reader.drain()
    reader.stop()
    assert reader.lines == [*generation(0), *generation(1), *generation(2), *live, b"new", *generation(50)]
    recent = [line for batch in reader.batches if batch.recent for line in batch.lines]
    assert recent == [b"new", *generation(50)]


@pytest.mark.parametrize(
    "name",
    [
        "games2.log",
        "games2.log.1",
        "games-27961.log",
        "games_mp.log.1.gz",
        "games.log.27961",
        "games.log-7777",
        "games-20260101-27961.log",
        "games.2.log",
        "games.log_2",
    ],
)
def test_a_similar_name_is_another_servers(path, name):
    write(path.with_name(name), generation(1), 3600)
    write(path, LIVE, 0)
    assert drained(path).lines == LIVE


@pytest.mark.parametrize(("host", "age_s", "ours"), [(b"A", 99, True), (b"B", 99, False), (b"A", 0, False)])
def test_a_name_that_could_be_either_is_settled_by_the_file(path, host, age_s, ours):
    other, live = ([b"InitGame: \\sv_hostname\\" + name, last] for name, last in ((host, b"1"), (b"A", b"2")))
    write(path.with_name("games.1.log"), other, age_s)
    write(path, live, 50)
    with capture_logs() as logged:
        reader = drained(path)
    assert (reader.lines, len(logged)) == ((other + live, 0) if ours else (live, 1))
    append(path.with_name("games.1.log"), [] if ours else [b"theirs"])
    path.rename(path.with_name("games.log.old"))
    append(path, [b"next"])
    assert reader.drain() == [b"next"]
    reader.stop()


def test_a_backup_or_an_unreadable_file_does_not_double_or_stop_the_backlog(path):
    path.with_name("games.log.2").write_bytes("InitGame:\n".encode("utf-16"))
    write(path.with_name("games.log.1"), generation(1), 99)
    write(path.with_name("games.log.bak"), LIVE[:-3], 50)
    write(path, LIVE, 0)
    assert drained(path).lines == generation(1) + LIVE


def test_a_log_that_0_1_0_saw_empty_has_no_backlog_left(path):
    write(path.with_name("games.log.1"), generation(1), 99)
    write(path, LIVE, 0)
    with closing(FileFollower(path, b"")) as follower:
        assert [line for batch in iter(follower.read, None) for line in batch.lines] == LIVE


def test_files_rotated_into_a_subfolder_are_found(path):
    append(path, kills(0, 200))
    reader, old = drained(path), path.with_name("old")
    old.mkdir()
    append(path, [b"unread"])
    compress(path.rename(old / "games.log.2"))
    append(old / "games.log.1", generation(5))
    append(path, LIVE)
    assert reader.drain() == [b"unread", *generation(5), *LIVE]
    reader.stop()


@pytest.mark.parametrize("how", ["emptied", "deleted", "stopped"])
def test_a_log_that_is_uploaded_again_is_not_read_again(path, how):
    append(path, HEADER + kills(0, 500))
    reader = Reader(path)
    reader.drain()
    upload = text(HEADER + kills(0, 510))
    if how == "deleted":
        path.unlink()
    for size in range(0, len(upload) + 999, 999):
        path.write_bytes(upload[:size])
        reader.drain()
        if how == "stopped":
            reader.stop()
    reader.stop()
    assert reader.lines == HEADER + kills(0, 510)


def test_a_new_log_that_only_starts_the_same_way_is_not_awaited_for_long(path, monkeypatch):
    append(path, LIVE)
    reader = drained(path)
    path.write_bytes(text(HEADER))
    assert reader.drain() == []
    monkeypatch.setattr(file, "STALLED_S", 0)
    assert reader.drain() == HEADER
    reader.stop()


def unread_files(reader):
    with capture_logs() as logs:
        reader.drain()
    reader.stop()
    return [os.path.basename(entry["file"]) for entry in logs if "unread lines;" in entry["event"]]  # noqa: PTH119


@pytest.mark.parametrize("late", [[], [b"late"]])
def test_late_lines_in_a_rotated_file_are_reported(path, late):
    append(path, kills(0, 200))
    reader = drained(path)
    RotatingLog(path).rename()
    append(path, LIVE)
    assert unread_files(reader) == []
    append(path.with_name("games.log.1"), late)
    assert unread_files(reader) == ["games.log.1"] * len(late)


@pytest.mark.parametrize(("age_s", "unread"), [(0, []), (7200, ["games.log.1"])])
def test_a_generation_backdated_during_a_stop_is_reported(path, age_s, unread):
    write(path.with_name("games.log.1"), generation(0), 600)
    write(path, generation(1), 300)
    reader = drained(path)
    RotatingLog(path).rename()
    write(path, generation(2), age_s)
    RotatingLog(path).rename()
    append(path, LIVE)
    assert unread_files(reader) == unread
