"""What differs between Windows and POSIX in reading a file or a pipe that another program writes."""

import io
import os
import sys
from pathlib import Path

from sidecar.sources.unheld import UnheldFile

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
