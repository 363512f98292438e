"""A folder of logs gives each line once, whatever the clock does."""

import os
import shutil

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidecar.sources import FolderFollower, folder
from sidecar.sources.checkpoint import Fingerprinter, digest
from tests.support.rotating_log import HEADER, RotatingLog, append, compress, kills, text


class Reader:
    def __init__(self, path, cursor=None):
        self.path, self.cursor, self.batches, self.breaks, self._follower = path, cursor, [], [], None

    def step(self):
        self._follower = self._follower or FolderFollower(self.path, self.cursor)
        if batch := self._follower.read():
            self.cursor = batch.cursor
            self.batches.append(batch)
            self.breaks += batch.lines[: self._follower.new_stream]
        return batch

    def drain(self):
        return [line for batch in iter(self.step, None) for line in batch.lines]

    def stop(self):
        if self._follower:
            self._follower.close()
            self._follower = None

    def write(self, name, lines, at):
        append(self.path / name, lines)
        os.utime(self.path / name, (at, at))
        return self.path / name


@pytest.fixture(autouse=True, scope="module")
def _always_look():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(folder, "RELIST_S", -1)
        yield


@pytest.fixture
def reader(tmp_path):
    reader = Reader(tmp_path)
    yield reader
    reader.stop()


@pytest.fixture(params=["running", "stopped"])
def pause(request, reader):
    return reader.stop if request.param == "stopped" else lambda: None


STEPS = st.sampled_from(["line", "many", "map", "map", "clock", "pack", "touch", "step", "drain", "stop"])


@settings(max_examples=80, deadline=None)
@given(st.lists(STEPS, min_size=10, max_size=40))
def test_each_line_comes_once_whatever_the_clock_does(tmp_path_factory, steps):
    reader, written, now, number = Reader(tmp_path_factory.mktemp("logs")), [], 10**6, 0
    for step in [*steps, "map", "line", "drain"]:
        now += -5000 if step == "clock" else 1
        finished = sorted(set(reader.path.glob("*.log")) - {reader.path / f"L{number}.log"})
        if step in ("line", "many"):
            lines = kills(len(written), len(written) + (1 if step == "line" else 250))
            written += lines
            reader.write(f"L{number}.log", lines, now)
        elif step == "map":
            number += 1
        elif step == "pack" and finished:
            compress(finished[0], keep_time=False)
        elif step == "touch" and finished:
            finished[-1].touch()
        elif step in ("step", "drain", "stop"):
            getattr(reader, step)()
    reader.stop()
    assert sorted(line for batch in reader.batches for line in batch.lines) == sorted(written)


def test_a_file_with_an_earlier_time_is_read_among_hundreds(reader, pause):
    for number in range(300):
        reader.write(f"L{number}.log", [b"%d" % number], 5000 + number)
    assert len(reader.drain()) == 300
    for number in 300, 301:
        pause()
        reader.write(f"L{number}.log", [b"%d" % number], number)
        assert reader.drain() == [b"%d" % number]
    pause()
    assert (reader.drain(), reader.breaks) == ([], [])


def test_the_file_that_is_being_written_is_followed_though_another_seems_newer(reader):
    reader.write("L1.log", [b"before the clock went back"], 5000)
    reader.write("L2.log", [b"after"], 1000)
    reader.drain()
    for line in b"more", b"and more":
        reader.write("L2.log", [line], 1001)
        assert reader.drain() == [line]
    assert reader.breaks == [b"more"]


def test_two_servers_in_one_folder_are_neither_mixed_nor_lost(reader):
    reader.drain()
    for at, name in enumerate("ababab"):
        reader.write(f"{name}.log", [b"%s%d" % (name.encode(), at)], at)
        reader.drain()
    reader.write("c.log", [b"c"], 9)
    reader.drain()
    lines = [line for batch in reader.batches for line in batch.lines]
    assert (lines, reader.breaks) == ([b"a0", b"b1", b"b3", b"b5", b"a2", b"a4", b"c"], [b"a2"])


@pytest.mark.parametrize("rotate", [RotatingLog.rename, RotatingLog.copytruncate])
def test_a_log_that_is_rotated_inside_the_folder(reader, pause, rotate):
    log = RotatingLog(reader.path / "games.log")
    for start in range(0, 50, 10):
        append(log.path, HEADER + kills(start, start + 5))
        assert reader.drain()[-7:] == HEADER + kills(start, start + 5)
        pause()
        append(log.path, [b"last %d" % start])
        rotate(log)
    reader.drain()
    assert sum(len(batch.lines) for batch in reader.batches) == 5 * 8


def test_copies_and_uploads_of_the_open_file_are_not_read_again(reader, pause):
    path = reader.write("L1.log", kills(0, 200), 1000)
    reader.drain()
    pause()
    shutil.copy(path, reader.path / "backup.log")
    append(upload := reader.path / ".upload", kills(0, 201))
    upload.replace(path)
    assert reader.drain() == kills(200, 201)
    for stop in 0, 50, 202:
        pause()
        path.write_bytes(text(kills(0, stop)))
        assert reader.drain() == kills(201, stop)
    reader.write("L2.log", [b"next"], 2000)
    assert reader.drain() == [b"next"]


def test_what_is_written_while_the_first_reading_is_interrupted_is_no_backlog(reader):
    compress(reader.write("L1.log", [b"one"], 1000))
    reader.write("L2.log", [b"two"], 2000)
    reader.step()
    reader.stop()
    reader.write("L2.log", [b"new"], 3000)
    reader.drain()
    said = [(batch.lines, batch.recent) for batch in reader.batches]
    assert said == [([b"one"], False), ([b"two"], False), ([b"new"], True)]


def test_a_place_saved_by_0_1_0_is_kept(reader):
    reader.write("L0.log", [b"long past"], 1000)
    reader.write("L1.log", [b"past, and touched"], 3500)
    held = reader.write("L2.log", [b"read", b"unread"], 3000)
    reader.write("L3.log", [b"next"], 4000)
    fields = (
        bytes(held),
        Fingerprinter().advance(b"read\n"),
        2000 * 10**9,
        [digest(b"L1.log\0past, and touched")],
    )
    reader.cursor = b"F\x01" + msgspec.msgpack.encode(fields)
    assert reader.drain() == [b"unread", b"next"]
    reader.stop()
    reader.write("L4.log", [b"earlier"], 500)
    assert reader.drain() == [b"earlier"]
