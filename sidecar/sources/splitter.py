"""Cuts a stream of bytes into lines. The result does not depend on the pieces in which the bytes arrive."""

from codecs import BOM_UTF8

MAX_LINE_BYTES = 64 * 1024


class LineSplitter:
    """Splits on LF only: other control bytes turn up inside nicknames."""

    def __init__(self) -> None:
        self._unfinished = b""

    @property
    def is_mid_line(self) -> bool:
        return bool(self._unfinished)

    def feed(self, data: bytes) -> tuple[list[bytes], int]:
        """The lines that `data` completes, and how many more it completes that are too long."""
        if b"\0" in data:
            data = data.translate(None, b"\0")
        data = self._unfinished + data
        lines = data.split(b"\n")
        # One byte over the limit is enough to remember that a line is too long.
        self._unfinished = lines.pop()[: MAX_LINE_BYTES + 1]
        count = len(lines)
        if _may_hold_long_line(data):
            lines = [line for line in lines if len(line) <= MAX_LINE_BYTES]
        if b"\r" in data:
            lines = [line.rstrip(b"\r") for line in lines]
        if BOM_UTF8[:1] in data and BOM_UTF8 in data:  # the search for one byte is much the faster
            lines = [line.removeprefix(BOM_UTF8) for line in lines]
        return lines, count - len(lines)

    def finish(self) -> tuple[list[bytes], int]:
        """The last line, if the stream ended without a newline."""
        return self.feed(b"\n") if self._unfinished else ([], 0)


def _may_hold_long_line(data: bytes) -> bool:
    """A long line covers at least one whole block of half its length, so a few probes rule it out."""
    block = MAX_LINE_BYTES // 2
    return any(data.find(b"\n", at, at + block) < 0 for at in range(0, len(data) - block + 1, block))
