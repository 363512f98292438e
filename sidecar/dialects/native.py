"""The native log: the events themselves, one JSON object to a line."""

import re
from functools import reduce
from operator import or_

import msgspec

from sidecar.dialects.dialect import BOM, Dialect
from sidecar.events import EVENT_TYPES, Event, Fight, Join, MatchStart, PlayerEvent, Quit
from sidecar.ids import canonical_account

MAX_SLOTS = 4096
# Not strict, because some engines write every number with a decimal point, or in quotes.
_decode = msgspec.json.Decoder[Event](reduce(or_, EVENT_TYPES), strict=False).decode
_BAD_LINE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_FAULTY_FIELD = re.compile(r"(?:at `\$\.|missing required field `)([a-z_]{1,24})[^`]{0,8}`$")


class _Memory(msgspec.Struct):
    started: bool = False
    t: float | None = None
    slots: dict[int, None] = {}  # an ordered set


def _event(line: bytes) -> Event | None:
    try:
        return _decode(line.removeprefix(BOM))
    except _BAD_LINE:
        return None


class Native(Dialect):
    name = "native"

    def __init__(self, out: list[Event], state: bytes | None = None) -> None:
        self._out = out
        self._memory = msgspec.msgpack.decode(state, type=_Memory) if state else _Memory()

    @classmethod
    def opens(cls, line: bytes) -> bool:
        return b'"match-start"' in line and isinstance(_event(line), MatchStart)

    @classmethod
    def claims(cls, line: bytes) -> bool:
        return b'"type"' in line and _event(line) is not None

    @classmethod
    def shape(cls, line: bytes) -> str:
        try:
            _decode(line)
        except msgspec.ValidationError as error:
            field = _FAULTY_FIELD.search(str(error))
            return f"an event with a wrong or missing `{field[1]}`" if field else "JSON that is no event"
        except _BAD_LINE:
            pass
        return super().shape(line)

    @property
    def settled(self) -> bool:
        return True

    def state(self) -> bytes:
        return msgspec.msgpack.encode(self._memory)

    def close(self) -> None:
        self._out.extend(Quit(self._memory.t, slot) for slot in self._memory.slots)

    def read(self, line: bytes) -> bool:
        event = _event(line)
        if event is None:
            return False
        memory = self._memory
        if isinstance(event, PlayerEvent):
            if not (memory.started and event.slot in memory.slots) and not self._admit(event.t, event.slot):
                return False
        elif isinstance(event, Fight):
            if not self._admit(event.t, event.victim, event.attacker):
                return False
        elif isinstance(event, Join):
            if event.slot not in memory.slots and len(memory.slots) >= MAX_SLOTS:
                return False
            memory.slots[event.slot] = None
            event.account = canonical_account(event.account or "")
            if event.account and len(event.account) > 256:  # lower case can be longer
                event.account = event.account[:256]
        elif isinstance(event, Quit):
            memory.slots.pop(event.slot, None)
        elif isinstance(event, MatchStart):
            memory.started = True
        memory.t = event.t
        self._out.append(event)
        return True

    def _admit(self, t: float | None, *slots: int | None) -> bool:
        """Supply the start and the joins that a log cut in mid-match lacks."""
        memory = self._memory
        if not memory.started:
            memory.started = True
            self._out.append(MatchStart(t))
        for slot in slots:
            if slot is not None and slot not in memory.slots:
                if len(memory.slots) >= MAX_SLOTS:
                    return False
                memory.slots[slot] = None
                self._out.append(Join(t, slot, ""))
        return True
