"""What a log family must provide. A new one is a subclass, listed in `reader.PARSERS`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import filterfalse
from typing import ClassVar

from sidecar.events import Event

BOM = b"\xef\xbb\xbf"
_WORD = re.compile(rb"[^ 0-9\"#()\-:;<=>\[\\\]{|}]+")
_RULE = re.compile(rb"[ \d:.|]{0,40}(?:---|===)")
_KILL = re.compile(rb'(?:^|[ \d\]|])(?:Kill: |Die: |K;)|"type" *: *"kill"')
_NUMBER = re.compile(rb"[0-9]+")


def is_rule(line: bytes) -> bool:
    """Whether the line is one of the rules or banners that engines draw, often before anything else."""
    return _RULE.match(line) is not None


class Parser(ABC):
    """Reads one line at a time and never looks ahead, so batches cannot change the events."""

    name: ClassVar[str]
    npc_kills = 0
    """Kills whose victim is no player, so that they give no event. The reader collects the count."""

    @abstractmethod
    def __init__(self, out: list[Event], state: bytes | None = None) -> None:
        """Events are appended to `out`. `state` is what `state()` returned."""

    @classmethod
    @abstractmethod
    def opens(cls, line: bytes) -> bool:
        """Whether the line starts a match in this dialect. It may then take over from another."""

    @classmethod
    @abstractmethod
    def claims(cls, line: bytes) -> bool:
        """Whether a line from the middle of a match can only be in this dialect."""

    @classmethod
    def is_kill(cls, line: bytes) -> bool:
        """Whether a line that could not be read was meant to report a death."""
        return _KILL.search(line) is not None

    @property
    @abstractmethod
    def settled(self) -> bool:
        """Whether it has seen a player, so that one stray line no longer changes the dialect."""

    @property
    def faults(self) -> list[str]:
        """What is wrong with the way the log is written, and how to mend it."""
        return []

    @abstractmethod
    def read(self, line: bytes) -> bool:
        """Append the line's events, and say whether it was understood."""

    def read_on(self, lines: Iterator[bytes]) -> bytes | None:
        """`read` up to the first line that is not understood, and return it. Overridden only for speed."""
        return next(filterfalse(self.read, lines), None)

    @abstractmethod
    def close(self) -> None:
        """Another dialect takes over: give up every slot."""

    @abstractmethod
    def state(self) -> bytes:
        """All that the next line's events depend on."""

    @abstractmethod
    def mask(self, hides: Callable[[int, str, str | None], bool]) -> None:
        """Masks each player whom `hides` picks by slot, name and account, until a line names them again."""

    @classmethod
    def shape(cls, line: bytes) -> str:
        """The outline of an unknown line, free of what players wrote: words are `a` and numbers `9`."""
        return _NUMBER.sub(b"9", _WORD.sub(b"a", line[:120].strip()))[:24].decode("ascii")
