"""The cookies that have been given out and not signed out."""

import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import structlog

from sidecar.console.web.passes import LIFE_S

MOST_SESSIONS = 1024


class Sessions:
    """An empty file for each, named by its hash, so that they outlast a restart and consoles can share them.

    Those that cannot be written are kept in memory. Past `MOST_SESSIONS`, the oldest end.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unwritten: list[Path] = []

    def __contains__(self, cookie: str) -> bool:
        path = self._path(cookie)
        try:
            return path in self._unwritten or path.exists()
        except OSError:
            return False

    def begin(self, cookie: str) -> None:
        try:
            for folder in (*self._folder.parents[1::-1], self._folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path(cookie).touch(mode=0o600)
        except OSError as error:
            structlog.get_logger().warning("this sign-in will end when the console stops", cause=str(error))
            self._unwritten = [*self._unwritten, self._path(cookie)][-MOST_SESSIONS:]
        with suppress(OSError):  # another console may be at it too
            self._prune()

    def end(self, cookie: str) -> None:
        path = self._path(cookie)
        if path in self._unwritten:
            self._unwritten.remove(path)
        elif cookie in self:
            path.unlink(missing_ok=True)

    def _prune(self) -> None:
        newest_first = sorted(((path.stat().st_mtime, path) for path in self._folder.iterdir()), reverse=True)
        for rank, (begun, path) in enumerate(newest_first):
            if rank >= MOST_SESSIONS or begun + LIFE_S < time.time():
                path.unlink()

    def _path(self, cookie: str) -> Path:
        return self._folder / sha256(cookie.encode(errors="replace")).hexdigest()
