import errno
import gzip
import os
import shutil
import time
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from sidecar.errors import SidecarError
from sidecar.sources import FileFollower
from sidecar.sources.base import CHUNK_BYTES
from tests.support.rotating_log import HEADER, Reader, RotatingLog, append, compress, kills, text

FIRST, UNREAD, SECOND, THIRD = (
    HEADER + kills(0, 5),
    kills(5, 9),
    HEADER + kills(10, 30),
    HEADER + kills(30, 35),
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "games.log"


@pytest.fixture
def reader(path):
    reader = Reader(path)
    yield reader
    reader.stop()


@pytest.fixture(params=["running", "stopped"])
def midway(request, path, reader):
    """Has read FIRST. What the test does next happens between two reads, or while it is stopped."""
    append(path, FIRST)
    assert reader.drain() == FIRST
    if request.param == "stopped":
        reader.stop()
    return reader


def age(path, seconds):
    then = time.time() - seconds
    os.utime(path, (then, then))


def test_waits_for_the_file_and_its_folder(tmp_path):
    reader = Reader(tmp_path / "baseoa" / "games.log")
    assert reader.step() is None
    reader.path.parent.mkdir()
    append(reader.path, FIRST)
    batch = reader.step()
    assert (batch.lines, batch.old) == (FIRST, False)
    reader.stop()


def test_a_half_written_line_waits_for_its_end(path, reader):
    path.write_bytes(b"one\ntw")
    assert reader.drain() == [b"one"]
    reader.stop()
    assert reader.step() is None
    append(path, [b"o"])
    assert reader.drain() == [b"two"]


def test_a_long_line_is_counted_once_across_a_restart(path, reader):
    path.write_bytes(b"one\n" + b"x" * 3 * CHUNK_BYTES)
    reader.drain()
    reader.stop()
    append(path, [b"x", b"two"])
    reader.drain()
    assert (reader.lines, sum(batch.skipped for batch in reader.batches)) == ([b"one", b"two"], 1)


def test_the_backlog_is_marked_and_shows_progress(path):
    backlog = kills(0, 20_000)
    path.write_bytes(text(backlog) + b"half")
    size = path.stat().st_size
    reader = Reader(path)
    append(path, [b" new", b"newer"])
    reader.drain()
    reader.stop()
    *old, new = reader.batches
    assert [line for batch in old for line in batch.lines] == backlog
    assert (new.lines, new.old) == ([b"half new", b"newer"], False)
    assert all(batch.old and batch.total == size for batch in old)
    assert [batch.done for batch in old] == [*range(CHUNK_BYTES, size, CHUNK_BYTES), size]


def test_what_was_written_while_stopped_is_old_in_every_generation(path, reader):
    log = RotatingLog(path)
    append(path, FIRST)
    reader.drain()
    reader.stop()
    append(path, UNREAD)
    compress(log.rename())
    append(path, SECOND)
    assert reader.step().lines == UNREAD
    append(path, [b"new"])
    log.copytruncate()
    append(path, THIRD)
    reader.drain()
    assert [(batch.lines, batch.old) for batch in reader.batches[1:]] == [
        (UNREAD, True),
        (SECOND, True),
        ([b"new"], False),
        (THIRD, False),
    ]
    done = [batch.done for batch in reader.batches[1:]]
    assert done == sorted(done)
    assert reader.batches[1].done < reader.batches[1].total


@pytest.mark.parametrize("create", [True, False])
def test_the_renamed_file_is_followed_until_the_server_changes_over(path, midway, create):
    renamed = RotatingLog(path).rename(create)
    assert midway.drain() == []
    append(renamed, UNREAD)
    assert midway.drain() == UNREAD
    append(renamed, [b"ShutdownGame:"])
    append(path, SECOND)
    assert midway.drain() == [b"ShutdownGame:", *SECOND]


def test_the_server_may_write_on_to_a_file_that_was_compressed_away(path, reader):
    log = RotatingLog(path)
    log.write(text(FIRST))
    reader.drain()
    compress(log.rename())
    log.write(text(UNREAD))
    log.close()
    assert reader.drain() == UNREAD
    reader.stop()
    append(path, SECOND)
    assert reader.drain() == SECOND


def test_a_crashed_servers_last_line_is_not_joined_to_the_next_file(path, midway):
    with path.open("ab") as file:
        file.write(b"cut sh")
    RotatingLog(path).rename()
    append(path, SECOND)
    assert midway.drain() == [b"cut sh", *SECOND]


@pytest.mark.parametrize("name", ["yesterday.txt", "games.log.old", "games-2026-01-01.log", "games.1.log"])
def test_the_old_file_is_found_under_any_name(path, midway, name):
    append(path, UNREAD)
    path.rename(path.with_name(name))
    append(path, SECOND)
    assert midway.drain() == UNREAD + SECOND


@pytest.mark.parametrize("appends", [True, False])
def test_copytruncate_mid_line_with_regrowth(path, midway, appends):
    with path.open("ab" if appends else "r+b", buffering=0) as server:
        server.seek(0, os.SEEK_END)
        server.write(text(UNREAD) + b"cut in")
        RotatingLog(path).copytruncate()
        server.write(b" two\n" + text(SECOND))
    assert midway.drain() == [*UNREAD, b"cut in two", *SECOND]


def test_generations_that_all_start_with_a_long_hole_are_told_apart(path, reader):
    log = RotatingLog(path, appends=False)
    for start in range(0, 12_000, 4000):
        log.write(text(kills(start, start + 2000)))
        age(log.copytruncate(), -1)
        log.write(text(kills(start + 2000, start + 4000)))
        assert reader.drain() == kills(start, start + 4000)
        for rotated in path.parent.glob("games.log.*"):
            rotated.unlink()
    log.close()


def test_copytruncate_while_the_reader_is_inside_a_hole(path, reader):
    path.write_bytes(bytes(2 * CHUNK_BYTES) + text(FIRST))
    assert reader.step().lines == []
    copy = RotatingLog(path).copytruncate()
    path.write_bytes(bytes(copy.stat().st_size) + text(SECOND))
    assert reader.drain() == FIRST + SECOND


def test_a_copy_is_ignored_until_the_truncation(path, midway):
    append(path, UNREAD)
    shutil.copy(path, path.with_name("games.log.1"))
    append(path, [b"read, but in no copy"])
    assert midway.drain() == [*UNREAD, b"read, but in no copy"]
    os.utime(path.with_name("games.log.1"))
    path.write_bytes(text(SECOND))
    assert midway.drain() == SECOND


def test_truncation_with_no_copy_starts_over_and_warns(path, midway):
    path.write_bytes(text(SECOND))  # the same inode and the same start, and longer than before
    with capture_logs() as logged:
        assert midway.drain() == SECOND
    assert ["unread lines are lost" in entry["event"] for entry in logged] == [True]


def test_a_deleted_log_is_followed_into_its_successor(path, midway):
    path.unlink()
    assert midway.drain() == []
    append(path, SECOND)
    assert midway.drain() == SECOND


def test_a_log_that_is_away_for_a_while_keeps_its_place(path, midway, tmp_path_factory):
    away = path.rename(tmp_path_factory.mktemp("away") / "games.log")
    assert midway.drain() == []
    away.rename(path)
    append(path, UNREAD)
    assert midway.drain() == UNREAD


def test_a_longer_copy_put_in_its_place_is_the_same_log(path, midway):
    upload = path.with_name(".upload")
    append(upload, FIRST + UNREAD)
    upload.replace(path)
    assert midway.drain() == UNREAD


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize("names", [("a/x.log", "b/y.log"), ("a/g-20260101.log", "a/g-20260102.log")])
def test_a_swapped_symlink(path, reader, stopped, names):
    old, new = (path.parent / name for name in names)
    for target in old, new:
        target.parent.mkdir(exist_ok=True)
    append(old, FIRST)
    path.symlink_to(old)
    reader.drain()
    if stopped:
        reader.stop()
    append(old, UNREAD)
    append(new, SECOND)
    path.unlink()
    path.symlink_to(new)
    assert reader.drain() == UNREAD + SECOND


@pytest.mark.parametrize(
    "names",
    [
        ("games.log.10", "games.log.9"),
        ("games.log.1", "games.log.2"),
        ("games.log-20261231", "games.log-20270101"),
        ("games.log.31-12-2026", "games.log.01-01-2027"),
        ("games.log.1798000000", "games.log.1798000600"),
    ],
)
def test_generations_are_read_in_order(path, midway, names):
    append(path, UNREAD)
    for hours, name, following in zip((1, 2), names, (SECOND, THIRD), strict=True):
        age(path.rename(path.with_name(name)), -3600 * hours)
        append(path, following)
    assert midway.drain() == UNREAD + SECOND + THIRD


@pytest.mark.parametrize("backup_is_newer", [True, False])
@pytest.mark.parametrize("unread", [UNREAD, kills(1000, 3000)], ids=["short", "long"])
def test_backups_and_other_servers_logs_are_not_read(path, midway, unread, backup_is_newer):
    append(path, unread)
    backup = shutil.copy(path, path.with_name("games.log.bak"))
    renamed = RotatingLog(path).rename()
    age(backup if backup_is_newer else renamed, -60)
    append(path, SECOND)
    shutil.copy(path, path.with_name("games.log.20260101"))
    for name in "games2.log", "games-27961.log", "games.log.json", "games.log.old":
        append(path.with_name(name), FIRST + kills(900, 910))
    age(path.with_name("games.log.old"), 3600)
    assert midway.drain() == unread + SECOND


def test_an_archive_that_is_being_written_is_not_read(path, midway):
    append(path, UNREAD)
    renamed = RotatingLog(path).rename()
    path.with_name("games.log.1.gz").write_bytes(gzip.compress(renamed.read_bytes())[:-20])
    append(path, SECOND)
    assert midway.drain() == UNREAD + SECOND


def test_a_damaged_generation_does_not_stop_the_rest(path, midway):
    log = RotatingLog(path)
    log.rename()
    append(path, SECOND)
    archive = compress(log.rename())
    archive.write_bytes(archive.read_bytes()[:-4])
    append(path, THIRD)
    with capture_logs() as logged:
        assert midway.drain() == SECOND + THIRD
    assert [entry["file"] for entry in logged if "damaged" in entry["event"]] == [str(archive)]


def test_the_cursor_holds_no_text(path, reader):
    line = b"ClientUserinfo: 0 \\ip\\192.0.2.7\\password\\hunter2"
    path.write_bytes(line + b"\n" + line)
    cursor = reader.step().cursor
    assert not any(line[at : at + 5] in cursor for at in range(len(line) - 4))


@pytest.mark.parametrize(("cursor", "reason"), [(b"\x02x", "another version"), (b"\x01\x92", "damaged")])
def test_a_bad_cursor_says_so(path, cursor, reason):
    with pytest.raises(SidecarError, match=reason):
        FileFollower(path, cursor)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (Path.mkdir, "is a directory"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.write_bytes(gzip.compress(b"a\n")), "sidecar replay"),
        (lambda path: path.symlink_to(path), "symbolic links"),
    ],
)
def test_what_cannot_be_followed_says_why_now_or_when_it_appears(path, reader, make, reason):
    make(path)
    with pytest.raises(SidecarError, match=reason):
        FileFollower(path, None)
    with pytest.raises(SidecarError, match=reason):
        reader.step()


def test_an_unreadable_file_says_so(path, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    path.touch(mode=0)
    if os.geteuid() == 0:  # root can read anything
        monkeypatch.setattr(Path, "open", refuse)
    with pytest.raises(SidecarError, match=r"games\.log: permission denied"):
        FileFollower(path, None)
