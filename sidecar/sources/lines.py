"""Cuts a stream of bytes into lines, without Docker's wrapping or any byte order mark.

The result does not depend on the pieces in which the bytes arrive.
"""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE

import msgspec

MAX_LINE_BYTES = 64 * 1024
_MAX_RECORD_BYTES = 2 * MAX_LINE_BYTES
"""Docker may spell each of a record's 16 KiB as a six-byte escape."""
_CR_LINES = re.compile(rb"(?:\r*+[^\r\n]++\r){8}")
"""A nickname can hold a CR, so it takes several before the first LF to show that they end the lines."""
_TIME = re.compile(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}(?:Z|[+-]\d\d:\d\d) ")
_PIECE_BYTES = 16 * 1024
"""Docker cuts a longer line into pieces of this size."""
_MOST_RECORDS_A_LINE = 256


class _Record(msgspec.Struct):
    log: str
    stream: str
    time: str


_decode = msgspec.json.Decoder(_Record).decode


def is_utf16(head: bytes) -> bool:
    return head.startswith((BOM_UTF16_LE, BOM_UTF16_BE))


def _record(line: bytes) -> _Record | None:
    try:
        return _decode(line.decode(errors="replace")) if line.startswith(b'{"log":') else None
    except (msgspec.DecodeError, RecursionError):
        return None


def _without_time(line: bytes) -> bytes:
    """`docker logs -t` puts a time before each piece of a line."""
    pieces, at = [], 0
    while time := _TIME.match(line, at):
        at = time.end() + _PIECE_BYTES
        pieces.append(line[time.end() : at])
    return b"".join(pieces) + line[at:]


class _RecordJoiner:
    """Joins json-file records. It gives nothing while a line is open, so that no cursor falls inside one."""

    def __init__(self) -> None:
        self._open: dict[bool, bytes] = {}
        self._held: list[bytes] = []

    @property
    def is_mid_line(self) -> bool:
        return bool(self._open)

    def feed(self, line: bytes) -> list[bytes]:
        if record := _record(line):
            is_stderr = record.stream == "stderr"
            *whole, rest = (self._open.pop(is_stderr, b"") + record.log.encode()).split(b"\n")
            self._held += whole
            if rest:
                self._open[is_stderr] = rest[: MAX_LINE_BYTES + 1]
        else:
            self._held.append(line)
        return self.finish() if not self._open or len(self._held) > _MOST_RECORDS_A_LINE else []

    def finish(self) -> list[bytes]:
        lines = [*self._held, *self._open.values()]
        self._held, self._open = [], {}
        return lines


class LineSplitter:
    """Gives a log's own lines, out of Docker's wrapping if it has one.

    The first line alone decides that, so nothing that a player says later can. A reader that starts in
    mid-file passes the file's `head`.
    """

    def __init__(self, head: bytes = b"") -> None:
        self.settled = 0
        """How many bytes of the latest `feed` a cursor may move past."""
        self._plain = _PlainSplitter()
        self._joiner: _RecordJoiner | None = None
        self._is_timed = self._is_decided = self._ends_in_cr = False
        self._unfinished = b""
        if head:
            self._decide(head)

    @property
    def is_mid_line(self) -> bool:
        return bool(
            self._unfinished or self._plain.is_mid_line or (self._joiner and self._joiner.is_mid_line)
        )

    def feed(self, data: bytes) -> tuple[list[bytes], int]:
        """The lines that `data` completes, and how many more it completes that are too long."""
        if not self._is_decided:
            head = (self._unfinished + data.replace(b"\0", b""))[:_MAX_RECORD_BYTES]
            if b"\n" not in data and not _CR_LINES.match(head):
                self.settled, self._unfinished = 0, head
                return [], 0
            self._decide(head)
        if self._ends_in_cr:
            data, self._unfinished = data.replace(b"\r", b"\n"), self._unfinished.replace(b"\r", b"\n")
        self.settled = data.rfind(b"\n") + 1
        if self._joiner:
            return self._plain.feed(self._unwrap(self._joiner, data))
        data, self._unfinished = self._unfinished + data, b""
        lines, skipped = self._plain.feed(data)
        return ([_without_time(line) for line in lines] if self._is_timed else lines), skipped

    def finish(self) -> tuple[list[bytes], int]:
        """The last line, if the stream ended without a newline."""
        if not self._is_decided and self._unfinished.endswith(b"\r"):  # a very short log with CR line ends
            self._unfinished = self._unfinished[:-1].replace(b"\r", b"\n")
        lines, skipped = self.feed(b"\n") if self._unfinished or self._plain.is_mid_line else ([], 0)
        rest = self._joiner.finish() if self._joiner else []
        more, also_skipped = self._plain.feed(b"".join(line + b"\n" for line in rest))
        return lines + more, skipped + also_skipped

    def _decide(self, head: bytes) -> None:
        first = head.partition(b"\n")[0].replace(b"\0", b"").removeprefix(BOM_UTF8)
        self._ends_in_cr = _CR_LINES.match(first) is not None
        self._is_decided, self._is_timed = True, _TIME.match(first) is not None
        self._joiner = _RecordJoiner() if _record(first) else None

    def _unwrap(self, joiner: _RecordJoiner, data: bytes) -> bytes:
        *records, rest = data.split(b"\n")
        lines: list[bytes] = []
        self.settled = at = 0
        for record in records:
            at += len(record) + 1
            whole = (self._unfinished + record.replace(b"\0", b""))[:_MAX_RECORD_BYTES]
            self._unfinished = b""
            lines += joiner.feed(whole.removeprefix(BOM_UTF8))
            if not joiner.is_mid_line:
                self.settled = at
        self._unfinished = (self._unfinished + rest.replace(b"\0", b""))[:_MAX_RECORD_BYTES]
        return b"".join(line + b"\n" for line in lines)


class _PlainSplitter:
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
        lines = [line.rstrip(b" \t\r") for line in lines]
        if BOM_UTF8[:1] in data and BOM_UTF8 in data:  # the search for one byte is much the faster
            lines = [line.removeprefix(BOM_UTF8) for line in lines]
        return lines, count - len(lines)


def _may_hold_long_line(data: bytes) -> bool:
    """A long line covers at least one whole block of half its length, so a few probes rule it out."""
    block = MAX_LINE_BYTES // 2
    return any(data.find(b"\n", at, at + block) < 0 for at in range(0, len(data) - block + 1, block))
