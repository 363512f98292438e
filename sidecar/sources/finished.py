"""Reads a log that nobody writes any more."""

import codecs
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

from sidecar.errors import SidecarError
from sidecar.sources.batch import CHUNK_BYTES, Batch
from sidecar.sources.cursor import Lineage, Trail, encode_cursor, inode_of
from sidecar.sources.logfile import UTF16_MARKS, LogFile, cannot_read
from sidecar.sources.splitter import LineSplitter


def read_finished(path: Path) -> Generator[Batch, None, None]:
    """Every line of a plain, gzip, xz or bzip2 file. Damage is raised after the lines that precede it."""
    try:
        with closing(LogFile(path)) as file:
            yield from _batches(file)
    except OSError as error:
        raise cannot_read(path, error) from None


def _batches(file: LogFile) -> Iterator[Batch]:
    if file.unknown_archive:
        raise SidecarError(f"the log {file.path} is a {file.unknown_archive} archive; unpack it first")
    splitter, trail, stat = LineSplitter(), Trail(), file.stat()
    lineage = Lineage(inode=inode_of(stat))
    place, done = trail.place(), 0
    utf16 = None
    while chunk := file.read(CHUNK_BYTES):
        if not trail.offset and chunk.startswith(UTF16_MARKS):
            utf16 = codecs.getincrementaldecoder("utf-16")("replace")
        lines, skipped = splitter.feed(utf16.decode(chunk).encode() if utf16 else chunk)
        place = trail.advance(chunk, 0 if utf16 else splitter.settled) or place
        done = file.on_disk(trail.offset)
        yield Batch(lines, encode_cursor(place, lineage), True, done, max(done, stat.st_size), skipped)
    if file.damage:
        raise SidecarError(
            f"the log {file.path} is damaged after {trail.offset:,} unpacked bytes ({file.damage}); "
            "copy or compress it again"
        )
    if splitter.is_mid_line or done < stat.st_size:
        lines, skipped = splitter.finish()
        done = max(done, stat.st_size)
        yield Batch(lines, encode_cursor(trail.place(), lineage), True, done, done, skipped, torn=bool(lines))
