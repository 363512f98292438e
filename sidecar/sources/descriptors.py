"""What differs between Windows and POSIX in reading a file or a pipe that another program writes."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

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
