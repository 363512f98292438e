"""Reads a file without keeping it open, since on Windows an open file is in its writer's way."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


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
