"""Opens a log file, plain or compressed, on any system.

This is the only module that knows the magic bytes of archives, and it enforces the limits on unpacking.
"""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sidecar.errors import SidecarError
from sidecar.sources.base import CHUNK_BYTES, Batch
from sidecar.sources.checkpoint import Fingerprinter, RotationState, encode_cursor, inode_of
from sidecar.sources.lines import LineSplitter, is_utf16

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

FREELY_UNPACKED_BYTES = 256 * 1024 * 1024
MAX_PACKING_RATIO = 200
"""Applies beyond `FREELY_UNPACKED_BYTES`."""
MAX_MEMORY_BYTES = 256 * 1024 * 1024
"""`xz -9` needs 65 MiB."""
STANDARD_INPUT = Path("/dev/stdin")
"""Its name on every system, whether or not there is such a file."""


def open_log(path: Path) -> io.BufferedReader:
    """Leaves the writer free to rename, delete, truncate or re-create the file."""
    if path == STANDARD_INPUT:
        return open(0, "rb", closefd=False)
    return _open_file(path)


if sys.platform == "win32":
    import _winapi
    import ctypes
    import msvcrt
    import stat
    from ctypes import wintypes

    _SHARE_READ_WRITE_DELETE = 0x7
    _INVALID_HANDLE = wintypes.HANDLE(-1).value

    # _winapi.CreateFile garbles names that are not ASCII in Python 3.11.
    _create_file = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
    _create_file.restype = wintypes.HANDLE

    def _open_shared(path: str, _flags: int) -> int:
        """While `os.open` has a file, nobody may rename or delete it."""
        handle = _create_file(
            path, _winapi.GENERIC_READ, _SHARE_READ_WRITE_DELETE, None, _winapi.OPEN_EXISTING, 0, None
        )
        if handle == _INVALID_HANDLE:
            code = ctypes.get_last_error()
            raise OSError(None, ctypes.FormatError(code), path, code)
        return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)

    def _open_file(path: Path) -> io.BufferedReader:
        # Even a shared handle keeps a file from being replaced, and its folder from being renamed.
        return io.BufferedReader(UnheldFile(path, _open_shared))

    def changed_ns(found: os.stat_result) -> int:
        return found.st_mtime_ns  # st_ctime is when it was created

    def is_readable(descriptor: int) -> bool:
        """Whether a read would return at once, with bytes or at the end."""
        if not stat.S_ISFIFO(os.fstat(descriptor).st_mode):
            return not os.isatty(descriptor) or msvcrt.kbhit()
        try:
            return bool(_winapi.PeekNamedPipe(msvcrt.get_osfhandle(descriptor))[0])
        except OSError:  # it has ended, or cannot be asked: the read will tell
            return True

else:
    import select

    def _open_file(path: Path) -> io.BufferedReader:
        return path.open("rb")

    def changed_ns(found: os.stat_result) -> int:
        return found.st_ctime_ns

    def is_readable(descriptor: int) -> bool:
        """Whether a read would return at once, with bytes or at the end."""
        return bool(select.select([descriptor], [], [], 0)[0])


def stat_of(file: io.BufferedReader) -> os.stat_result:
    return file.raw.stat() if isinstance(file.raw, UnheldFile) else os.fstat(file.fileno())


class UnheldFile(io.RawIOBase):
    """Opens the file for each read. It follows a rename within the folder; a file that is gone is empty."""

    def __init__(self, path: Path, opener: Callable[[str, int], int] = os.open) -> None:
        self._path, self._opener, self._offset = Path(os.path.realpath(path)), opener, 0
        self._is_gone = False
        with self._open(self._path) as file:
            self._stat = os.fstat(file.fileno())

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._offset = offset + (self.stat().st_size if whence == os.SEEK_END else (0, self._offset)[whence])
        return self._offset

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        for path in self._whereabouts():
            with suppress(FileNotFoundError), self._open(path) as file:
                if os.path.samestat(os.fstat(file.fileno()), self._stat):
                    file.seek(self._offset)
                    count = file.readinto(buffer) or 0
                    self._offset += count
                    return count
        return 0

    def stat(self) -> os.stat_result:
        """As it was last seen, if it is gone."""
        next(self._whereabouts(), None)
        return self._stat

    def _open(self, path: Path) -> io.FileIO:
        return io.FileIO(os.fspath(path), opener=self._opener)

    def _whereabouts(self) -> Iterator[Path]:
        """The file's present name, again and again for a caller who finds that it has just moved."""
        while not self._is_gone:
            if self._is_at(self._path) or any(map(self._is_at, self._path.parent.glob("*"))):
                yield self._path
            else:
                self._is_gone = True

    def _is_at(self, path: Path) -> bool:
        try:
            stat = path.stat()
        except (FileNotFoundError, PermissionError):  # Windows denies access to a file that is being deleted
            return False
        if is_same := os.path.samestat(stat, self._stat):
            self._path, self._stat = path, stat
        return is_same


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


_UNPACKERS: dict[bytes, Callable[[io.BufferedReader], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda raw: gzip.GzipFile(fileobj=raw),
    b"\xfd7zXZ\0": XzReader,
    b"BZh": bz2.BZ2File,
}
_OTHER_ARCHIVES = {b"PK\x03\x04": "zip", b"\x28\xb5\x2f\xfd": "zstd", b"7z\xbc\xaf\x27\x1c": "7z"}
PACKED_NAME = re.compile(r"\.(gz|xz|bz2|zst|zip)$")


def unpacked_name(name: str) -> str:
    return PACKED_NAME.sub("", name)


def is_packed_name(path: Path) -> bool:
    return PACKED_NAME.search(path.name) is not None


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
    if is_utf16(head):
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

    def read_after(self, read: Fingerprinter, *stops: float) -> bytes | None:
        """The chunk after what was `read`, up to the first of `stops`. None if that has been overwritten."""
        end = min(end for end in (read.offset + CHUNK_BYTES, *stops) if end > read.offset)
        chunk = self.read_at(read.offset, int(end) - read.offset)
        # This is checked after the read, so that a truncation between the two cannot pass unseen.
        is_intact = self.is_compressed or (
            self.read_at(read.offset - len(read.tail), len(read.tail)) == read.tail
            and self.read_at(0, len(read.head)) == read.head
        )
        return chunk if is_intact else None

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
    splitter, fingerprint, stat = LineSplitter(), Fingerprinter(), file.stat()
    rotation = RotationState(inode=inode_of(stat))
    checkpoint, done = fingerprint.checkpoint(), 0
    utf16 = None
    while chunk := file.read(CHUNK_BYTES):
        if not fingerprint.offset and is_utf16(chunk):
            utf16 = codecs.getincrementaldecoder("utf-16")("replace")
        lines, skipped = splitter.feed(utf16.decode(chunk).encode() if utf16 else chunk)
        checkpoint = fingerprint.advance(chunk, 0 if utf16 else splitter.settled) or checkpoint
        done = file.on_disk(fingerprint.offset)
        yield Batch(lines, encode_cursor(checkpoint, rotation), True, done, max(done, stat.st_size), skipped)
    if file.damage:
        raise SidecarError(
            f"the log {file.path} is damaged after {fingerprint.offset:,} unpacked bytes ({file.damage}); "
            "copy or compress it again"
        )
    if splitter.is_mid_line or done < stat.st_size:
        lines, skipped = splitter.finish()
        done = max(done, stat.st_size)
        yield Batch(
            lines,
            encode_cursor(fingerprint.checkpoint(), rotation),
            True,
            done,
            done,
            skipped,
            torn=bool(lines),
        )
