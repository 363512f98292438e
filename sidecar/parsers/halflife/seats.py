"""Who holds each user id of a Half-Life server. The user id serves as the slot."""

from collections.abc import Callable

import msgspec

from sidecar import events
from sidecar.ids import mask
from sidecar.parsers import text
from sidecar.parsers.halflife import terms
from sidecar.parsers.halflife.match import MapState
from sidecar.parsers.halflife.terms import Token

MAX_SEATS = 1024
_MAX_TOKENS = 4096
_AFTERMATH_S = 10


class HalfLifeSeat(msgspec.Struct):
    raw: bytes
    account: str | None
    bot: bool
    team: str | None
    role: str = ""


class SeatTable(msgspec.Struct):
    seats: dict[int, HalfLifeSeat] = {}
    left: dict[int, float] = {}
    """When each of the last to leave did so."""


def is_tricky(raw: bytes) -> bool:
    """Whether a name holds what looks like the end of a player's token."""
    return raw.find(b'>"') >= 0


class HalfLifeSeats:
    """`slots` has the tokens that agree with the seats in every part, so most lines need one look-up."""

    def __init__(self, out: list[events.Event], roll: SeatTable, level: MapState) -> None:
        self._emit = out.append
        self._level = level
        self._left = roll.left
        self.held = roll.seats
        self.slots: dict[bytes, int] = {}
        self.tricky: list[bytes] = []
        """How the lines of players with tricky names start."""
        self.leaving: list[int] = []
        """Seats to give up once the line's events are out."""
        self._changed()

    def knows(self, who: Token) -> bool:
        seat = self.held.get(who.user)
        return seat is not None and (seat.raw, seat.account, seat.bot) == (who.raw, who.account, who.bot)

    def knows_name(self, who: Token) -> bool:
        seat = self.held.get(who.user)
        return seat is not None and seat.raw == who.raw

    def teams(self) -> dict[int, str | None]:
        return {slot: seat.team for slot, seat in self.held.items()}

    def identify(self, who: Token, written: bytes) -> int:
        """Every line names its players, which is how silent renames and changes of hands come to light."""
        slot, t = who.user, self._level.t
        seat = self.held.get(slot)
        if seat is None or not _is_same_person(seat, who):
            self.quit(slot)
            seat = self.held[slot] = HalfLifeSeat(who.raw, who.account, who.bot, terms.team(who.side))
            self._announce(slot, seat)
            if t is not None and 0 <= t - self._left.get(slot, t + 1) <= _AFTERMATH_S:
                self.leaving.append(slot)  # their death or their grenade is logged after they left
            elif len(self.held) > MAX_SEATS:
                self.leaving.append(next(iter(self.held)))
        elif who.account and not seat.account:
            seat.account = who.account
            self._announce(slot, seat)
        self.rename(slot, who.raw)
        if who.side:
            self.change_team(slot, who.side)
        if self.knows(who) and not is_tricky(who.raw) and not who.is_long:
            if len(self.slots) >= _MAX_TOKENS:
                self.slots.clear()
            self.slots[written] = slot
        return slot

    def connect(self, who: Token) -> None:
        """An account that comes back under a new user id has left its old one, even if no line said so."""
        self._left.pop(who.user, None)
        for slot, seat in list(self.held.items()):
            if who.account and seat.account == who.account and slot != who.user:
                self.quit(slot)

    def disconnect(self, slot: int) -> None:
        self.quit(slot)
        self._left[slot] = self._level.t or 0.0
        if len(self._left) > MAX_SEATS:
            del self._left[next(iter(self._left))]

    def rename(self, slot: int, raw: bytes) -> None:
        seat = self.held[slot]
        if raw != seat.raw:
            seat.raw = raw
            self._changed(slot)
            self._emit(events.Rename(self._level.t, slot, text.player_name(raw)))

    def change_team(self, slot: int, side: bytes) -> None:
        seat, team = self.held[slot], terms.team(side)
        if team != seat.team:
            seat.team = team
            self._forget_tokens(slot)
            self._emit(events.TeamChange(self._level.t, slot, team))

    def quit(self, slot: int) -> None:
        if self.held.pop(slot, None):
            self._changed(slot)
            self._emit(events.Quit(self._level.t, slot))

    def mask(self, hides: Callable[[int, str, str | None], bool]) -> None:
        for slot, seat in self.held.items():
            if hides(slot, name := text.player_name(seat.raw), seat.account):
                seat.raw, seat.account = mask(name).encode(), seat.account and mask(seat.account)
        self._changed()

    def remove_leavers(self) -> None:
        while self.leaving:
            self.quit(self.leaving.pop())

    def clear(self) -> None:
        for slot in self.held:
            self._emit(events.Quit(self._level.t, slot))
        self.held.clear()
        self._left.clear()
        self._changed()

    def _announce(self, slot: int, seat: HalfLifeSeat) -> None:
        self._changed(slot)
        name = text.player_name(seat.raw)
        self._emit(events.Join(self._level.t, slot, name, seat.account, seat.team, seat.bot))

    def _forget_tokens(self, slot: int) -> None:
        for written in [written for written, holder in self.slots.items() if holder == slot]:
            del self.slots[written]

    def _changed(self, slot: int | None = None) -> None:
        """One seat has changed, or any."""
        if slot is None:
            self.slots.clear()
        else:
            self._forget_tokens(slot)
            if not self.tricky and not (slot in self.held and is_tricky(self.held[slot].raw)):
                return
        starts = (b'"%b<%d><' % (seat.raw, slot) for slot, seat in self.held.items() if is_tricky(seat.raw))
        self.tricky = sorted(starts, key=len, reverse=True)


def _is_same_person(seat: HalfLifeSeat, who: Token) -> bool:
    """With no account to go by, a new name may be a new person, and to merge two is the worse error."""
    if seat.account and who.account:
        return seat.account == who.account
    return seat.raw == who.raw and (seat.bot == who.bot or not (who.bot or who.account))
