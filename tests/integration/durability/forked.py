"""A forked `sidecar run`, and what it logs."""

import time
from contextlib import contextmanager

from tests.support.forks import fork
from tests.support.waiting import wait_until


class Daemon:
    def __init__(self, process, output):
        self.process, self.output = process, output

    def lines(self, *words):
        """Those of its log that have one of the words."""
        text = self.output.read_text() if self.output.exists() else ""
        return [line for line in text.splitlines() if any(word in line for word in words)]

    def complaints(self):
        return self.lines("[warning", "[error", "Traceback")

    def says(self, words, count=1):
        wait_until(lambda: len(self.lines(words)) >= count or not self.process.is_alive())
        assert len(self.lines(words)) >= count, self.output.read_text()

    def exit_code(self):
        self.process.join(60)
        return self.process.exitcode

    def stop(self):
        """Sends SIGTERM, and returns the seconds that it took to end well."""
        began = time.monotonic()
        self.process.terminate()
        assert self.exit_code() == 0, self.output.read_text()
        return time.monotonic() - began


@contextmanager
def daemon(folder, broker, *logs, prepare=(), state=None, output="output"):
    """`prepare` are functions to call in the new process first."""
    arguments = ["run", *logs, "--no-console", "--state", state or folder / "state", "--broker", broker.url]
    process = fork(arguments, folder / output, folder / output, prepare=prepare)
    try:
        yield Daemon(process, folder / output)
    finally:
        process.kill()
        process.join()
