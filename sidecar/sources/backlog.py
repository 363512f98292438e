"""Tells the lines that were there when following began from those written since."""

import math
from collections.abc import Iterable

from sidecar.sources.generation import Generation


class Backlog:
    """Knows files by their content, since they may be rotated before the reader reaches them."""

    def __init__(self, files: Iterable[Generation] = ()) -> None:
        self._waiting = [(file.head, math.inf if file.is_compressed else file.stat.st_size) for file in files]
        self.end: float = 0
        """The offset in the current file at which new lines begin."""

    def enter(self, file: Generation) -> None:
        self.end = 0
        for at, (head, size) in enumerate(self._waiting):
            if file.head.startswith(head):
                self.end = size
                del self._waiting[: at + 1]
                return

    def finish(self) -> None:
        self._waiting.clear()
