import gzip
import json
import lzma
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidecar.errors import SidecarError
from sidecar.replay import expand_logs
from sidecar.sources import FileFollower, FolderFollower, StdinSource, logfile, read_finished
from sidecar.sources.lines import LineSplitter

TIME = "2026-01-01T00:00:00.000000000Z"


def record(text, stream="stdout"):
    return json.dumps({"log": text, "stream": stream, "time": TIME}).encode() + b"\n"


def drain(source):
    return list(iter(source.read, None))


def lines(batches):
    return [line for batch in batches for line in batch.lines]


def test_a_restart_inside_a_split_docker_line_loses_and_repeats_nothing(tmp_path):
    path = tmp_path / "c-json.log"
    path.write_bytes(record("é\r\n") + record("ha") + record("err\n", "stderr"))
    first = drain(source := FileFollower(path))
    source.close()
    path.write_bytes(path.read_bytes() + record("lf\n"))
    second = drain(source := FileFollower(path, first[-1].cursor))
    source.close()
    assert lines(first + second) == ["é".encode(), b"err", b"half"]


def test_only_the_first_line_turns_unwrapping_on():
    data = b"start\n" + record("forged\n") + f"{TIME} forged\n".encode()
    assert LineSplitter().feed(data)[0] == data.splitlines()
    assert LineSplitter().feed(f"{TIME} {TIME} x\n".encode())[0] == [f"{TIME} x".encode()]


@settings(max_examples=40, deadline=None)
@given(st.lists(st.sampled_from(["write", "write", "map", "read", "restart"]), max_size=30))
def test_a_folder_gives_each_line_once_and_in_order(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("logs")
    (folder / "notes.txt").write_text("no\n")
    source, name, written, batches = FolderFollower(folder), 999, [], []
    for at, step in enumerate([*steps, "read"]):
        if step == "map":
            name -= 1
        elif step == "write":
            written.append(b"line %d" % at)
            with (path := folder / f"L{name}.log").open("ab") as file:
                file.write(written[-1] + b"\n")
            os.utime(path, (at + 1, at + 1))
        elif step == "read":
            batches += drain(source)
        else:
            source.close()
            source = FolderFollower(folder, batches[-1].cursor if batches else None)
    source.close()
    assert lines(batches) == written


@pytest.mark.parametrize(("again", "new"), [(b"a\nb\nc\n", [b"c"]), (b"a\nx\nc", [b"a", b"x", b"c"])])
def test_stdin_leaves_out_only_a_repeat(again, new):
    def run(data, cursor):
        out, into = os.pipe()
        source = StdinSource(cursor, fd=out)
        assert source.read() is None
        os.write(into, data)
        os.close(into)
        batches = drain(source)
        os.close(out)
        assert source.ended
        return batches

    assert lines(run(again, run(b"a\nb\n", None)[-1].cursor)) == new


def test_a_stray_file_in_a_folder_is_left_out(tmp_path):
    (tmp_path / "a.log").write_text(
        "  0:00 InitGame: \\mapname\\q3dm1\\g_gametype\\0\n  0:01 ClientConnect: 0\n"
    )
    (tmp_path / "b.log").write_text("shopping list\n")
    assert expand_logs([tmp_path]) == expand_logs([tmp_path / "*.log"]) == [tmp_path / "a.log"]


def test_utf16_is_replayed(tmp_path):
    (path := tmp_path / "a.log").write_bytes("Њ\r\nb".encode("utf-16"))
    assert lines(read_finished(path)) == ["Њ".encode(), b"b"]


@pytest.mark.parametrize(("pack", "cause"), [(gzip.compress, "times its size"), (lzma.compress, "Memory")])
def test_unpacking_has_limits(tmp_path, monkeypatch, pack, cause):
    monkeypatch.setattr(logfile, "FREELY_UNPACKED_BYTES", 1000)
    monkeypatch.setattr(logfile, "MAX_MEMORY_BYTES", 1000)
    (path := tmp_path / "a.log").write_bytes(pack(b"a" * 500_000))
    with pytest.raises(SidecarError, match=cause):
        list(read_finished(path))
