"""What every source hands over."""

from dataclasses import dataclass
from typing import Protocol

CHUNK_BYTES = 256 * 1024


@dataclass(frozen=True, slots=True)
class Batch:
    lines: list[bytes]
    """Whole lines, with no LF, trailing CR, NUL or leading BOM. May be empty."""
    cursor: bytes = b""
    """Resumes right after these lines."""
    old: bool = False
    """These lines were already written when the source was opened. A batch is never part old, part new."""
    done: int = 0
    total: int = 0
    """`done` of `total` bytes on disk have been read."""
    skipped: int = 0
    """How many over-long lines were left out."""
    recent: bool = False
    """Known to be written after the log was first opened, in this run or an earlier one."""
    torn: bool = False
    """Its one line is a finished file's last, and has no line end."""

    @property
    def size(self) -> int:
        return sum(map(len, self.lines)) + len(self.lines)


class Source(Protocol):
    def read(self) -> Batch | None:
        """About `CHUNK_BYTES` at most, or None if there is nothing new now."""

    def unread_bytes(self) -> int:
        """How much is known to be waiting. It is cheap, and may raise `OSError`."""

    def close(self) -> None: ...
