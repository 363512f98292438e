"""Snowball, a game made up to show all that a new log format needs.

Its lines are `SECONDS start MAP`, `SECONDS join SLOT NAME`, `SECONDS out THROWER VICTIM WEAPON` and
`SECONDS end`.
"""

import re
from collections.abc import Callable

import msgspec

from sidecar.events import Event, Hurt, Join, Kill, MatchEnd, MatchStart, Quit
from sidecar.ids import mask
from sidecar.parsers import text
from sidecar.parsers.base import Advice, Game, Parser

SNOWBALL = Game(
    "snowball",
    "Snowball Fight",
    units_per_metre=1.0,
    eye_height=0.7,
    blasts=("avalanche",),
    advice=(Advice("`log_hits on` logs every hit", adds=(Hurt,)),),
)
_START = re.compile(rb"(\d{1,9}) start (\w+)")
_JOIN = re.compile(rb"(\d{1,9}) join (\d{1,2}) (.+)")
_OUT = re.compile(rb"(\d{1,9}) out (\d{1,2}) (\d{1,2}) (\w+)")
_END = re.compile(rb"(\d{1,9}) end")


class Snowball(Parser):
    name = "snowball"
    title = "Snowball Fight"
    games = (SNOWBALL,)

    def __init__(self, out: list[Event], state: bytes | None = None) -> None:
        super().__init__(out)
        self._names = msgspec.msgpack.decode(state, type=dict[int, str]) if state else {}

    @classmethod
    def opens(cls, line: bytes) -> bool:
        return _START.fullmatch(line) is not None

    @classmethod
    def claims(cls, line: bytes) -> bool:
        return _OUT.fullmatch(line) is not None

    def read(self, line: bytes) -> bool:
        if found := _START.fullmatch(line):
            self.close()
            self._emit(MatchStart(float(found[1]), SNOWBALL.name, text.label(found[2]), "ffa", False))
        elif found := _JOIN.fullmatch(line):
            slot, name = int(found[2]), text.player_name(found[3])
            self._names[slot] = name
            self._emit(Join(float(found[1]), slot, name))
        elif found := _OUT.fullmatch(line):
            thrower, victim = int(found[2]), int(found[3])
            if thrower in self._names and victim in self._names:
                self._emit(Kill(float(found[1]), victim, thrower, text.label(found[4])))
        elif found := _END.fullmatch(line):
            self._emit(MatchEnd(float(found[1])))
        return found is not None

    def close(self) -> None:
        for slot in self._names:
            self._emit(Quit(None, slot))
        self._names.clear()

    def state(self) -> bytes:
        return msgspec.msgpack.encode(self._names)

    def mask(self, hides: Callable[[int, str, str | None], bool]) -> None:
        for slot, name in self._names.items():
            if hides(slot, name, None):
                self._names[slot] = mask(name)
