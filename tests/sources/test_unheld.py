"""How a log is read on Windows. The class itself runs anywhere."""

import gzip
import io

import pytest

from sidecar.sources.logfile import UnheldFile


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "games.log"
    path.write_bytes(b"first\n")
    return path


def test_it_reads_on_in_a_file_that_was_renamed_and_not_in_its_successor(log):
    with UnheldFile(log) as file:
        assert file.read(100) == b"first\n"
        log.rename(log.with_name("any other name")).write_bytes(b"first\nlast\n")
        log.write_bytes(b"the next generation\n")
        assert file.read(100) == b"last\n"
        assert file.stat().st_size == 11


def test_a_file_that_is_gone_is_empty_and_keeps_its_last_size(log):
    with UnheldFile(log) as file:
        log.unlink()
        assert file.read(100) == b""
        assert file.stat().st_size == 6


def test_an_archive_can_be_renamed_while_it_is_unpacked(log):
    text = b"".join(b"%d\n" % number**3 for number in range(50_000))
    log.write_bytes(gzip.compress(text))
    with io.BufferedReader(UnheldFile(log)) as raw, gzip.GzipFile(fileobj=raw) as archive:
        start = archive.read(1000)
        log.rename(log.with_name("games.log.2.gz"))
        assert start + archive.read() == text
