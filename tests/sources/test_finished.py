import bz2
import gzip
import os
import zipfile
from pathlib import Path

import pytest

from sidecar.errors import SidecarError
from sidecar.sources import FileFollower, read_finished
from tests.support.rotating_log import PACKERS, append, kills, text

LINES = kills(0, 20_000)
FORMS = {"plain": bytes, "bz2": bz2.compress, **PACKERS}


def lines_of(path):
    return [line for batch in read_finished(path) for line in batch.lines]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("ending", [b"", b"\n"])
def test_every_form_is_known_by_its_content(tmp_path, form, ending):
    path = tmp_path / "games.log"
    path.write_bytes(FORMS[form](b"\n".join(LINES) + ending))
    batches = list(read_finished(path))
    assert [line for batch in batches for line in batch.lines] == LINES
    done = [batch.done for batch in batches]
    assert len(done) > 2
    assert done == sorted(done)
    assert {batch.total for batch in batches} == {done[-1]} == {path.stat().st_size}


def test_an_empty_file_has_no_lines(tmp_path):
    (tmp_path / "games.log").touch()
    assert lines_of(tmp_path / "games.log") == []


def test_joined_archives_are_read_through(tmp_path):
    (tmp_path / "all.gz").write_bytes(gzip.compress(b"a\n") + gzip.compress(b"b\n"))
    assert lines_of(tmp_path / "all.gz") == [b"a", b"b"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pipe_can_be_replayed(pack):
    reading, writing = os.pipe()
    os.write(writing, pack(b"a\nb"))
    os.close(writing)
    assert lines_of(Path(f"/dev/fd/{reading}")) == [b"a", b"b"]
    os.close(reading)


@pytest.mark.parametrize("form", PACKERS)
@pytest.mark.parametrize("harm", [lambda data: data[: len(data) * 3 // 4], lambda data: data[:-8] + b"?" * 8])
def test_damage_is_reported_after_the_whole_lines_before_it(tmp_path, form, harm):
    path = tmp_path / "games.log"
    path.write_bytes(harm(PACKERS[form](text(LINES))))
    lines = []
    with pytest.raises(SidecarError, match=r"games\.log is damaged after"):
        lines.extend(line for batch in read_finished(path) for line in batch.lines)
    assert len(lines) > len(LINES) // 3
    assert lines == LINES[: len(lines)]


def test_what_cannot_be_read_says_why(tmp_path):
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        archive.writestr("games.log", "a\n")
    for name, reason in [
        ("absent", "no such file"),
        (".", "is a directory"),
        ("logs.zip", "unpack it first"),
    ]:
        with pytest.raises(SidecarError, match=reason):
            lines_of(tmp_path / name)


def test_a_follower_can_go_on_from_a_replay(tmp_path):
    path = tmp_path / "games.log"
    append(path, LINES)
    *_, last = read_finished(path)
    append(path, [b"new"])
    follower = FileFollower(path, last.cursor)
    assert follower.read().lines == [b"new"]
    follower.close()
