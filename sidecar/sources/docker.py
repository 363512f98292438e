"""Takes off what Docker puts round a container's output."""

import re

import msgspec

_TIME = re.compile(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}(?:Z|[+-]\d\d:\d\d) ")
_PIECE_BYTES = 16 * 1024
"""Docker cuts a longer line into pieces of this size."""
_MOST_RECORDS_A_LINE = 256


class _Record(msgspec.Struct):
    log: str
    stream: str
    time: str


_decode = msgspec.json.Decoder(_Record).decode


def _record(line: bytes) -> _Record | None:
    try:
        return _decode(line.decode(errors="replace")) if line.startswith(b'{"log":') else None
    except (msgspec.DecodeError, RecursionError):
        return None


def is_record(line: bytes) -> bool:
    return _record(line) is not None


def has_time(line: bytes) -> bool:
    return _TIME.match(line) is not None


def without_time(line: bytes) -> bytes:
    """`docker logs -t` puts a time before each piece of a line."""
    pieces, at = [], 0
    while time := _TIME.match(line, at):
        at = time.end() + _PIECE_BYTES
        pieces.append(line[time.end() : at])
    return b"".join(pieces) + line[at:]


class RecordJoiner:
    """Joins json-file records. It gives nothing while a line is open, so that no cursor falls inside one."""

    def __init__(self, longest: int) -> None:
        self._longest = longest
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
                self._open[is_stderr] = rest[: self._longest + 1]
        else:
            self._held.append(line)
        return self.finish() if not self._open or len(self._held) > _MOST_RECORDS_A_LINE else []

    def finish(self) -> list[bytes]:
        lines = [*self._held, *self._open.values()]
        self._held, self._open = [], {}
        return lines
