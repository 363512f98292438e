"""The backup file.

The line `game-sidecar backup 1`, then frames, then the SHA-256 of all before it. A frame is four bytes of
length, big-endian, and that much zlib-compressed MessagePack. The first is a `Header`, the rest `RowBatch`.
"""

import hashlib
import os
import re
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO, TypeVar

from msgspec import DecodeError, Struct, msgpack

from sidecar.backup import tables
from sidecar.backup.tables import RowBatch
from sidecar.errors import SidecarError
from sidecar.settings import State
from sidecar.store import schema
from sidecar.store.database import Database


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """For its owner alone, and on the disk by the time that the block has ended."""
    descriptor, partial = tempfile.mkstemp(prefix=".sidecar-", suffix=".partial", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)
    with suppress(OSError):  # not every file system can do this
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


T = TypeVar("T")

VERSION = 1
SIGNATURE = b"game-sidecar backup "
_DIGEST_BYTES = 32
_LONGEST_FRAME = 1 << 30


class Header(Struct, frozen=True):
    revision: str
    """Of the store's schema."""
    made_at: float


def write(file: IO[bytes], header: Header, batches: Iterable[RowBatch]) -> None:
    digest = hashlib.sha256()
    for piece in chain([SIGNATURE + b"%d\n" % VERSION, _frame(header)], map(_frame, batches)):
        digest.update(piece)
        file.write(piece)
    file.write(digest.digest())


def _frame(content: Struct) -> bytes:
    packed = zlib.compress(msgpack.encode(content), 3)
    return len(packed).to_bytes(4) + packed


class Archive:
    """One that has been read to its end once, and found whole."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self._file, self._path = file, path
        first_line = file.readline(64)
        if not (signed := re.fullmatch(SIGNATURE + rb"(\d+)\n", first_line)):
            raise SidecarError(f"{path} is not a file that `sidecar backup` wrote")
        if int(signed[1]) > VERSION:
            raise too_new(path)
        self._end = os.fstat(file.fileno()).st_size - _DIGEST_BYTES
        digest = hashlib.sha256(first_line)
        while piece := file.read(max(0, min(1 << 20, self._end - file.tell()))):
            digest.update(piece)
        if file.read() != digest.digest():
            raise self._damaged()
        file.seek(len(first_line))
        self.header = self._read(Header)

    def batches(self) -> Iterator[RowBatch]:
        while self._file.tell() < self._end:
            yield self._read(RowBatch)

    def _read(self, kind: type[T]) -> T:
        try:
            packed = self._file.read(min(int.from_bytes(self._file.read(4)), self._end))
            return msgpack.decode(zlib.decompressobj().decompress(packed, _LONGEST_FRAME), type=kind)
        except (zlib.error, DecodeError, OSError):
            raise self._damaged() from None

    def _damaged(self) -> SidecarError:
        return SidecarError(f"{self._path} is damaged or cut short: copy it again, or use another backup")


def too_new(path: Path) -> SidecarError:
    return SidecarError(f"{path} was written by a newer game-sidecar: upgrade to restore it")


def back_up(state: State, path: Path) -> int:
    """Returns how many matches the backup holds. Daemons may go on writing meanwhile."""
    try:
        _check_replaceable(path)
        with (
            whole_file(path.resolve()) as file,
            closing(Database(state)) as database,
            database.reading() as connection,
        ):
            matches = tables.count_matches(connection)
            try:
                write(file, Header(schema.REVISION, time.time()), tables.read_all(connection))
            except OSError as error:  # or the database would take it for its own
                raise _unwritable(path, error) from None
    except OSError as error:
        raise _unwritable(path, error) from None
    return matches


def _check_replaceable(path: Path) -> None:
    """A slip of the hand must not cost a log, or the store itself."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(SIGNATURE)) in (SIGNATURE, b""):
                return
    raise SidecarError(f"{path} exists and is not a backup: give the name of a new file")


def _unwritable(path: Path, error: OSError) -> SidecarError:
    return SidecarError(f"cannot write {path}: {str(error.strerror).lower()}")
