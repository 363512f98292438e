"""A log that is written and rotated as servers and logrotate do it, and a reader that can be restarted."""

import gzip
import lzma
import os
import re

from sidecar.sources import FileFollower

HEADER = [b"  0:00 " + b"-" * 60, b"  0:00 InitGame: " + b"\\sv_setting\\1" * 60]
PACKERS = {".gz": gzip.compress, ".xz": lambda data: lzma.compress(data, preset=0)}


def text(lines):
    return b"".join(line + b"\n" for line in lines)


def kills(start, stop):
    return [b"  1:00 Kill: %d 2 7: A killed B by MOD_ROCKET" % number for number in range(start, stop)]


def append(path, lines):
    with path.open("ab") as file:
        file.write(text(lines))


def compress(path, suffix=".gz", keep_time=True):
    packed, stat = path.with_name(path.name + suffix), path.stat()
    packed.write_bytes(PACKERS[suffix](path.read_bytes()))
    if keep_time:
        os.utime(packed, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    path.unlink()
    return packed


class RotatingLog:
    def __init__(self, path, appends=True, dated=False):
        """A server that does not append leaves a hole of NULs after a truncation."""
        self.path = path
        self._flags = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if appends else 0)
        self._dated = dated
        self._rotations = 0
        self._descriptor = None

    def write(self, data):
        if self._descriptor is None:
            self._descriptor = os.open(self.path, self._flags)
        os.write(self._descriptor, data)

    def close(self):
        """The next write opens the log by its name again, as at a new map."""
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def rename(self, create=True):
        rotated = self.path.rename(self._make_room())
        if create:
            self.path.touch()
        return rotated

    def copytruncate(self):
        copy = self._make_room()
        copy.write_bytes(self.path.read_bytes())
        os.truncate(self.path, 0)
        return copy

    def _make_room(self):
        self._rotations += 1
        name = self.path.name
        if self._dated:
            return self.path.with_name(f"{name}-202601{self._rotations:02}")
        found = [re.fullmatch(rf"{name}\.(\d+)(.*)", path.name) for path in self.path.parent.iterdir()]
        for match in sorted(filter(None, found), key=lambda match: -int(match[1])):
            self.path.with_name(match[0]).rename(self.path.with_name(f"{name}.{int(match[1]) + 1}{match[2]}"))
        return self.path.with_name(f"{name}.1")


class Reader:
    def __init__(self, path):
        self.path = path
        self.batches = []
        self._follower = FileFollower(path, None)

    @property
    def lines(self):
        return [line for batch in self.batches for line in batch.lines]

    def step(self):
        if self._follower is None:
            self._follower = FileFollower(self.path, self.batches[-1].cursor if self.batches else None)
        if batch := self._follower.read():
            self.batches.append(batch)
        return batch

    def drain(self):
        return [line for batch in iter(self.step, None) for line in batch.lines]

    def stop(self):
        """The next step starts afresh from the last cursor."""
        if self._follower:
            self._follower.close()
            self._follower = None
