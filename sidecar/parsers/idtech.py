"""What Quake III and Call of Duty logs share: stamped keywords, InitGame, and numbered slots."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar, Literal, TypeAlias

import msgspec

from sidecar.events import Client, Event, Join, MatchEnd, MatchStart, Quit, Rename, TeamChange
from sidecar.ids import mask
from sidecar.parsers.base import Parser
from sidecar.parsers.quake.games import MAX_CLIENTS, SOLDIER_OF_FORTUNE, named_by
from sidecar.parsers.stamps import (
    ANY_HEAD,
    EPOCH_FROM,
    MAX_PLAIN,
    PLAIN_BYTES,
    PLAIN_HEAD,
    calendar,
    seconds,
)

Time: TypeAlias = float | None
LineHandler: TypeAlias = Callable[[Time, bytes], bool]
Scope: TypeAlias = Literal["all", "team", "private"]

SLOTS = {b"%d" % slot: slot for slot in range(256)}
MAX_RAW_NAME = 256
MERGED = re.compile(rb"(?:\d:\d\d\]? ?|\d{10}[| ])[A-Za-z]{1,32}[:;]|\d (?:Kill|Item|Client[A-Za-z]+): \d")
"""The start of another line, found inside one that was cut short."""

_ENGINE_CHATTER = re.compile(
    rb"---|===|loaded |AAS |Hunk_Clear|Hitch warning|Session data |Setting map|Sending heartbeat|broadcast: "
)
_CALL_OF_DUTY = re.compile(rb"call of duty|cod|iw\d|p?t[4-7]\b")
_KEYWORD = re.compile(rb" *\d{1,7}:\d\d ?([A-Za-z_]{1,32}[:;])")


class IdTechSeat(msgspec.Struct):
    """Who the log last put in a slot. `joined` says whether the events have said so too.

    `raw`, `guid` and `side` are as last written, so that most lines need only be compared with them.
    """

    raw: bytes
    name: str
    account: str | None = None
    team: str | None = None
    bot: bool = False
    joined: bool = False
    guid: bytes = b""
    side: bytes = b""
    client: Client | None = None


class IdTechState(msgspec.Struct):
    """`phase` is `idle` with no level loaded, and `over` between the end of a match and the shutdown."""

    phase: Literal["idle", "playing", "over"] = "idle"
    t: Time = None
    game: str = ""
    map: str = ""
    mode: str = ""
    teams: bool | None = None
    seats: dict[int, IdTechSeat] = {}
    echo_due: bool = False
    slots: int = MAX_CLIENTS


def info(text: bytes) -> dict[bytes, bytes]:
    """The keys and values of a backslash-separated info string."""
    parts = iter(text.removeprefix(b"\\").split(b"\\"))
    return dict(zip(parts, parts, strict=False))


def server_settings(text: bytes) -> dict[bytes, bytes]:
    """The settings of an InitGame line. Their case varies, and carries no meaning."""
    return info(text.lower())


def init_game(line: bytes) -> dict[bytes, bytes] | None:
    """The server's settings, if this is an InitGame line."""
    keyword, rest = keyword_and_rest(line)
    return server_settings(rest) if keyword == b"InitGame:" else None


def keyword_and_rest(line: bytes) -> tuple[bytes, bytes]:
    head = ANY_HEAD.match(line)
    assert head is not None
    return head[2], line[head.end() :]


def is_call_of_duty(settings: dict[bytes, bytes]) -> bool:
    """Quake numbers its game types; Call of Duty names them, and so does Soldier of Fortune."""
    gametype = settings.get(b"g_gametype", b"")
    if _CALL_OF_DUTY.match(settings.get(b"gamename", b"")):
        return True
    return (
        gametype[:1].isalpha()
        and (b"gamename" not in settings or settings.get(b"mapname", b"").startswith(b"mp_"))
        and named_by(settings) != SOLDIER_OF_FORTUNE.name
    )


def ignore(_t: Time, _rest: bytes) -> bool:
    return True


class IdTech(Parser):
    """Hands each line to the handler of its keyword, and keeps the match and the seats."""

    _CHAT_ECHO: ClassVar[bytes]
    """What stands between name and text where the console repeats a chat line."""
    _MARK: ClassVar[bytes]
    """What ends most keywords."""

    def __init__(self, out: list[Event], memory: IdTechState, handlers: dict[bytes, LineHandler]) -> None:
        super().__init__(out)
        self._state = memory
        self._seats = memory.seats
        self._handlers = handlers
        self._by_word = {key[:-1]: handler for key, handler in handlers.items() if key.endswith(self._MARK)}
        self._by_word.pop(b"InitGame", None)  # it may change how stamps are read, so it is left to `read`

    @classmethod
    def shape(cls, line: bytes) -> str:
        # Only the game writes straight after its own clock. An unstamped line may start with a name.
        keyword = _KEYWORD.match(line)
        return keyword[1].decode("ascii") if keyword else super().shape(line)

    @property
    def settled(self) -> bool:
        return bool(self._seats) or self._state.phase == "over"

    def state(self) -> bytes:
        return msgspec.msgpack.encode(self._state)

    def mask(self, hides: Callable[[int, str, str | None], bool]) -> None:
        for slot, seat in self._seats.items():
            if hides(slot, seat.name, seat.account):
                seat.raw = seat.guid = b""
                seat.client = None
                seat.name, seat.account = mask(seat.name), seat.account and mask(seat.account)

    def read_on(self, lines: Iterator[bytes]) -> bytes | None:
        """Takes the usual line apart without a pattern, and leaves any other to `read`."""
        memory, handlers, mark = self._state, self._by_word, self._MARK
        last_stamp, t = b"", None
        for line in lines:
            body = line.lstrip(PLAIN_BYTES)
            if (stamp := line.removesuffix(body)) != last_stamp and len(stamp) <= MAX_PLAIN:
                last_stamp, t = stamp, self._seconds(stamp)
            word, _, rest = body.partition(mark)
            is_plain = stamp == last_stamp and not memory.echo_due
            if is_plain and rest and (handler := handlers.get(word)):
                if not handler(t, rest.removeprefix(b" ")):
                    return line
                memory.t = t
            elif not (is_plain and body.startswith(b"---")):
                if not self.read(line):
                    return line
                last_stamp, t = b"", None
        return None

    def read(self, line: bytes) -> bool:
        memory = self._state
        if memory.echo_due:
            memory.echo_due = False
            if self._CHAT_ECHO in line:
                return True
        head = PLAIN_HEAD.match(line)
        assert head is not None
        stamp, keyword = head.groups()
        handler = self._handlers.get(keyword)
        if handler is None:
            head = ANY_HEAD.match(line)
            assert head is not None
            stamp, keyword = head.groups()
            if (handler := self._handlers.get(keyword)) is None:
                return _ENGINE_CHATTER.match(line, head.end(1)) is not None
        t = self._seconds(stamp)
        if not handler(t, line[head.end() :]):
            return False
        memory.t = t
        return True

    def close(self) -> None:
        """End the match and empty the slots. Whoever is still there is announced again by the next level."""
        t = self._state.t
        self._end_match(t)
        for slot, seat in self._seats.items():
            if seat.joined:
                seat.joined = False
                self._emit(Quit(t, slot))

    @abstractmethod
    def _guess_game(self) -> str:
        """The likeliest game, when no InitGame line names it."""

    def _seconds(self, stamp: bytes) -> Time:
        return seconds(stamp)

    def _is_entity(self, number: int) -> bool:
        """Whether a fight's number is beyond the slots, and so an NPC's, a vehicle's or the world's."""
        return number >= self._state.slots and number not in self._seats

    def _expect_echo(self, t: Time) -> None:
        """The console repeats chat with the speaker's name first, where it could pass for a keyword.

        A line with the game's own clock is from its log file, which has no such echo.
        """
        self._state.echo_due = t is None or t >= EPOCH_FROM

    def _start_match(self, t: Time, timestamp: bytes = b"") -> None:
        memory = self._state
        memory.phase = "playing"
        date = t if t is not None and t >= EPOCH_FROM else calendar(timestamp)
        game = memory.game or self._guess_game()
        self._emit(MatchStart(t, game, memory.map, memory.mode, memory.teams, date))

    def _end_match(self, t: Time) -> None:
        if self._state.phase == "playing":
            self._state.phase = "over"
            self._emit(MatchEnd(t))

    def _shut_down(self, t: Time) -> None:
        """Play after this, with no InitGame, is a match of which nothing is known."""
        memory = self._state
        self._end_match(t)
        memory.t = t
        self.close()
        memory.phase, memory.map, memory.mode, memory.teams = "idle", "", "", None

    def _join(self, t: Time, slot: int, seat: IdTechSeat) -> None:
        if self._state.phase == "idle":
            self._start_match(t)
        self._seats[slot] = seat
        seat.joined = True
        self._emit(Join(t, slot, seat.name, seat.account, seat.team, seat.bot))
        self._announce_client(t, slot, seat)

    def _announce_client(self, t: Time, slot: int, seat: IdTechSeat) -> None:
        if (client := seat.client) and not seat.bot:
            address = client.address if self.address_key else None  # it may date from before a restart
            if client.settings or address:
                self._emit(Client(t, slot, client.settings or None, address))

    def _quit(self, t: Time, slot: int) -> None:
        seat = self._seats.pop(slot, None)
        if seat and seat.joined:
            self._emit(Quit(t, slot))

    def _rename(self, t: Time, slot: int, seat: IdTechSeat, raw: bytes, name: str) -> None:
        if seat.joined and name != seat.name:
            self._emit(Rename(t, slot, name))
        seat.raw, seat.name = raw, name

    def _change_team(self, t: Time, slot: int, seat: IdTechSeat, team: str | None) -> None:
        if seat.joined and team != seat.team:
            self._emit(TeamChange(t, slot, team))
        seat.team = team
