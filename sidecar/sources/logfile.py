"""One open log file, plain or compressed."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path

from sidecar.errors import SidecarError
from sidecar.sources.base import CHUNK_BYTES, Batch
from sidecar.sources.checkpoint import Fingerprinter, RotationState, encode_cursor, inode_of
from sidecar.sources.descriptors import open_log, stat_of
from sidecar.sources.lines import LineSplitter

MAX_MEMORY_BYTES = 256 * 1024 * 1024
"""`xz -9` needs 65 MiB."""


class XzReader(io.BufferedIOBase):
    def __init__(self, raw: io.BufferedReader) -> None:
        self._raw = raw
        self._unpacker = lzma.LZMADecompressor(memlimit=MAX_MEMORY_BYTES)

    def read1(self, size: int = -1, /) -> bytes:
        while True:
            packed = b""
            if self._unpacker.eof:
                packed = self._unpacker.unused_data
                while not (packed := packed.lstrip(b"\0")):  # padding between streams
                    if not (packed := self._raw.read(io.DEFAULT_BUFFER_SIZE)):
                        return b""
                self._unpacker = lzma.LZMADecompressor(memlimit=MAX_MEMORY_BYTES)
            elif self._unpacker.needs_input and not (packed := self._raw.read(io.DEFAULT_BUFFER_SIZE)):
                raise EOFError
            if data := self._unpacker.decompress(packed, size):
                return data


FREELY_UNPACKED_BYTES = 256 * 1024 * 1024
MAX_PACKING_RATIO = 200
"""Applies beyond `FREELY_UNPACKED_BYTES`."""
UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")

_UNPACKERS: dict[bytes, Callable[[io.BufferedReader], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda raw: gzip.GzipFile(fileobj=raw),
    b"\xfd7zXZ\0": XzReader,
    b"BZh": bz2.BZ2File,
}
_OTHER_ARCHIVES = {b"PK\x03\x04": "zip", b"\x28\xb5\x2f\xfd": "zstd", b"7z\xbc\xaf\x27\x1c": "7z"}


def cannot_read(path: Path, error: OSError) -> SidecarError:
    match error:
        case FileNotFoundError():
            reason = "there is no such file"
        case IsADirectoryError():
            reason = "it is a directory; name the log file in it"
        case PermissionError():
            reason = "permission denied; let this user read the file and its folder"
        case _:
            reason = error.strerror or str(error)
    return SidecarError(f"cannot read the log {path}: {reason}")


def refuse_utf16(path: Path, head: bytes) -> None:
    if head.startswith(UTF16_MARKS):
        raise SidecarError(
            f"the log {path} is UTF-16, which can be replayed but not followed; write it as UTF-8"
        )


class LogFile:
    """Offsets count uncompressed bytes. A damaged archive ends at the damage, and sets `damage`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: str | None = None
        self._raw = open_log(path)
        try:
            magic = self._raw.peek(8)
        except OSError:
            self._raw.close()
            raise
        self._unpack = next((how for start, how in _UNPACKERS.items() if magic.startswith(start)), None)
        self.unknown_archive = next(
            (k for start, k in _OTHER_ARCHIVES.items() if magic.startswith(start)), None
        )
        self._stream = self._unpack(self._raw) if self._unpack else self._raw
        self._offset = 0

    @property
    def is_compressed(self) -> bool:
        return self._unpack is not None

    def stat(self) -> os.stat_result:
        return stat_of(self._raw)

    def on_disk(self, offset: int) -> int:
        """How far into the file on disk a reader is who has just reached `offset`."""
        return self._raw.tell() if self.is_compressed and self._raw.seekable() else offset

    def left_after(self, offset: int) -> int:
        """The bytes on disk beyond a reader who has just reached `offset`."""
        return max(0, self.stat().st_size - self.on_disk(offset))

    def read(self, size: int) -> bytes:
        """The next bytes. Works on pipes too, but not after `read_at`."""
        if not self.is_compressed:
            return self._raw.read(size)
        pieces = []
        try:
            # Piece by piece, because one large read would drop what precedes the damage.
            while size and not self.damage and (piece := self._stream.read1(size)):
                pieces.append(piece)
                size -= len(piece)
                self._offset += len(piece)
        except EOFError:
            self.damage = "it is cut short"
        except (OSError, zlib.error, lzma.LZMAError) as error:
            self.damage = str(error)
        if self._offset > FREELY_UNPACKED_BYTES and self._offset > MAX_PACKING_RATIO * self.stat().st_size:
            raise SidecarError(
                f"the log {self.path} unpacks to over {FREELY_UNPACKED_BYTES >> 20} MiB and over "
                f"{MAX_PACKING_RATIO} times its size; if it is a real log, unpack it first"
            )
        return b"".join(pieces)

    def read_at(self, offset: int, size: int) -> bytes:
        if self._unpack is None:
            unbuffered = self._raw.raw  # the buffer may hold what the file no longer does
            unbuffered.seek(offset, os.SEEK_SET)
            return unbuffered.read(size) or b""
        if offset < self._offset:
            self._raw.seek(0)
            self._stream, self._offset, self.damage = self._unpack(self._raw), 0, None
        while self._offset < offset and self.read(min(CHUNK_BYTES, offset - self._offset)):
            pass
        return self.read(size)

    def close(self) -> None:
        self._stream.close()
        self._raw.close()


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
    splitter, trail, stat = LineSplitter(), Fingerprinter(), file.stat()
    lineage = RotationState(inode=inode_of(stat))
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
