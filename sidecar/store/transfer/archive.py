"""The backup file.

The line `game-sidecar backup 1`, then frames, then the SHA-256 of all before it. A frame is four bytes of
length, big-endian, and that much zlib-compressed MessagePack. The first is a `Header`, every other a `Batch`.
"""

import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, TypeVar

from msgspec import DecodeError, Struct, msgpack

from sidecar.errors import SidecarError
from sidecar.store.transfer.copying import Batch

T = TypeVar("T")

VERSION = 1
SIGNATURE = b"game-sidecar backup "
_DIGEST_BYTES = 32
_LONGEST_FRAME = 1 << 30


class Header(Struct, frozen=True):
    revision: str
    """Of the store's schema."""
    made_at: float


def write(file: IO[bytes], header: Header, batches: Iterable[Batch]) -> None:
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

    def batches(self) -> Iterator[Batch]:
        while self._file.tell() < self._end:
            yield self._read(Batch)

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
