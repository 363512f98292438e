"""The yardstick: Debian's mtail, counting a log's kill lines with one anchored pattern."""

import os
import re
import resource
import subprocess

from tests.support.needs import program

MIN_LINES = 40_000
"""A shorter log is repeated, or the error in mtail's start-up would outweigh its work."""


class MiscountError(Exception):
    """mtail did not read the whole log, so its time says nothing."""


def as_valid_utf8(data):
    """The log with `?` for each byte that mtail cannot get past, and so of the same length.

    mtail 3.0.0-rc50 takes invalid UTF-8 for a character cut by the end of its buffer, and waits for the rest
    for ever. It reports no line after the first Latin-1 nickname, and exits as if all were well.
    """
    return data.decode(errors="surrogateescape").replace("\ufffd", "???").encode(errors="replace")


class Mtail:
    """`pattern` must mean the same to mtail and to `grep -E`."""

    def __init__(self, folder, data, pattern):
        folder.mkdir()
        self._program, self._log, self._empty = folder / "kills.mtail", folder / "log", folder / "empty"
        escaped = pattern.replace("/", r"\/")
        self._program.write_text(f"counter kills\n/{escaped}/ {{\n  kills++\n}}\n")
        self._empty.touch()
        data *= -(-MIN_LINES // data.count(b"\n"))
        self._log.write_bytes(data)
        self._lines = data.count(b"\n")
        grep = ["grep", "-acE", pattern, self._log]
        self.kills = int(subprocess.run(grep, capture_output=True, env=os.environ | {"LC_ALL": "C"}).stdout)

    def lines_per_cpu_s(self):
        counted, cpu_s = self._run(self._log)
        if counted != self.kills or not counted:
            raise MiscountError(f"mtail counted {counted} kills, and grep {self.kills}")
        return self._lines / (cpu_s - self._run(self._empty)[1])

    def _run(self, log):
        command = [program("mtail"), "-one_shot", "-one_shot_format", "prometheus", "-logtostderr"]
        command += ["-address", "127.0.0.1", "-port", "0", "-progs", self._program, "-logs", log]
        before = _children_cpu_s()
        output = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout
        counted = re.search(rb"^kills\S* (\S+)$", output, re.MULTILINE)
        return round(float(counted[1])) if counted else 0, _children_cpu_s() - before


def _children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
