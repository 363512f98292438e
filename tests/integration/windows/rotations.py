"""Run by Windows' Python: does to a followed log all that a game may, and prints the lines that were read.

Usage: rotations.py FOLDER LOG, where LOG is what is followed.
"""

import _winapi
import shutil
import sys
from itertools import count
from pathlib import Path

from sidecar.sources import open_source

folder = Path(sys.argv[1])
log, rotated = folder / "games.log", folder / "games.log.1"
numbers = count()


def write():
    with log.open("ab") as file:
        file.write(b"line %d\n" % next(numbers))


def rename():
    write()  # unread as yet, so it must be found under the new name
    log.rename(rotated)


def replace():
    (folder / "empty").touch()
    (folder / "empty").replace(log)


def copy_and_truncate():
    shutil.copy(log, folder / "archive")
    log.write_bytes(b"")


def open_alone():
    handle = _winapi.CreateFile(str(log), _winapi.GENERIC_WRITE, 0, 0, _winapi.OPEN_EXISTING, 0, 0)
    _winapi.CloseHandle(handle)


def move_the_folder():
    folder.rename(f"{folder}.old")
    folder.mkdir()


folder.mkdir()
source = open_source(Path(sys.argv[2]), None, None)
for change in (open_alone, rename, log.unlink, replace, copy_and_truncate, move_the_folder, source.close):
    write()
    for _ in range(2):  # the first look may only notice the change
        while batch := source.read():
            for line in batch.lines:
                print(line.decode())
    change()
