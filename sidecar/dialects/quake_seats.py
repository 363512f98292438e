"""Who sits in which slot of a Quake III server."""

from collections.abc import Callable

import msgspec

from sidecar import events
from sidecar.dialects import idtech, text
from sidecar.dialects import quake_terms as terms
from sidecar.dialects.idtech import MAX_RAW_NAME, MERGED, SLOTS, IdTech, Seat, Time
from sidecar.dialects.quake_lines import LONGEST_CACHED, player_line
from sidecar.ids import mask


class Memory(idtech.Memory):
    hinted_game: str = ""
    release: str = ""
    warming_up: bool = False
    # An ordered set of the slots between ClientConnect and ClientBegin.
    connecting: dict[int, None] = msgspec.field(default_factory=dict)
    # Account and bot flag, which Urban Terror writes a line before the name.
    credentials: dict[int, tuple[str | None, bool]] = msgspec.field(default_factory=dict)


class QuakeSeats(IdTech):
    """Reads the Client lines, and fills their gaps from the names in fights."""

    _memory: Memory

    def mask(self, hides: Callable[[int, str, str | None], bool]) -> None:
        super().mask(hides)
        credentials = self._memory.credentials
        for slot, (account, bot) in credentials.items():
            if account and hides(slot, "", account):
                credentials[slot] = mask(account), bot

    def _guess_game(self) -> str:
        return self._memory.game or self._memory.hinted_game or terms.QUAKE3

    def _connect(self, _t: Time, rest: bytes) -> bool:
        slot = SLOTS.get(rest.partition(b" ")[0])
        if slot is not None:
            self._memory.connecting[slot] = None
        return slot is not None

    def _userinfo(self, _t: Time, rest: bytes) -> bool:
        """Urban Terror's copy of all that the client sent. Address and password go no further."""
        number, _, pairs = rest.partition(b" ")
        if (slot := SLOTS.get(number)) is None:
            return False
        sent = idtech.info(pairs)
        account = text.account(sent.get(b"cl_guid", b""))
        # A person can set a `skill` key too, but has a GUID or an address.
        bot = b"skill" in sent and not account and sent.get(b"ip", b"bot") in (b"bot", b"localhost")
        self._memory.credentials[slot] = (account, bot)
        return True

    def _userinfo_changed(self, t: Time, rest: bytes) -> bool:
        read = player_line if len(rest) <= LONGEST_CACHED else player_line.__wrapped__
        if (said := read(rest)) is None:
            return False
        slot, raw, name, team, account, has_skill = said
        memory = self._memory
        account, bot = memory.credentials.pop(slot, (account, False))
        bot = bot or has_skill
        if memory.teams is False and team != events.SPECTATOR:
            team = None
        seat = self._seats.get(slot)
        if seat and seat.joined:
            if _is_same_person(seat, name, account, bot, connecting=slot in memory.connecting):
                self._rename(t, slot, seat, raw, name)
                self._change_team(t, slot, seat, team)
            else:
                self._join(t, slot, Seat(raw, name, account, team, bot))
        else:
            # Someone who is still loading the map joins at ClientBegin, or when they first act.
            self._seats[slot] = Seat(raw, name, account, team, bot)
        return True

    def _begin(self, t: Time, rest: bytes) -> bool:
        self._memory.connecting.pop(SLOTS.get(rest, -1), None)
        self._present(t, rest)
        return rest in SLOTS

    def _disconnect(self, t: Time, rest: bytes) -> bool:
        slot = SLOTS.get(rest.partition(b" ")[0])
        if slot is not None:
            self._memory.credentials.pop(slot, None)
            self._quit(t, slot)
        return slot is not None

    def _present(self, t: Time, number: bytes) -> int | None:
        """The slot of a line that gives no name; None if the log has not said who is in it."""
        slot = SLOTS.get(number, -1)
        seat = self._seats.get(slot)
        if seat is None:
            return None
        if not seat.joined:
            self._join(t, slot, seat)
        return slot

    def _identify(self, t: Time, slot: int, raw: bytes | None) -> None:
        """Seat the player whom a fight names. `raw` is None if the name could not be told from the rest."""
        seat = self._seats.get(slot)
        if raw is not None and (seat is None or raw != seat.raw):
            name = terms.player_name(raw)
            if seat and not seat.raw:
                self._rename(t, slot, seat, raw, name)
            elif seat is None or name.replace(" ", "") != seat.name.replace(" ", ""):
                seat = Seat(raw, name)
        seat = seat or Seat(b"", "")
        if not seat.joined:
            self._join(t, slot, seat)

    def _name_both(self, t: Time, first: int | None, verb: bytes, second: int, names: bytes) -> bool:
        """Check "<first> <verb> <second>" against the seats. The slots alone say who fought."""
        one, two = self._seats.get(-1 if first is None else first), self._seats.get(second)
        if one and two and one.joined and two.joined and names == one.raw + verb + two.raw:
            return True
        left: bytes | None
        right: bytes | None
        if one and names.startswith(one.raw + verb):
            left, right = one.raw, names[len(one.raw + verb) :]
        elif two and names.endswith(verb + two.raw):
            left, right = names[: -len(verb + two.raw)], two.raw
        elif first is None or names.count(verb) == 1:
            left, _, right = names.partition(verb)
        else:
            left = right = None
        if verb not in names or _garbled(left, one) or _garbled(right, two):
            return False
        if first is not None:
            self._identify(t, first, left)
        self._identify(t, second, right)
        return True


def _is_same_person(seat: Seat, name: str, account: str | None, bot: bool, *, connecting: bool) -> bool:
    if account not in (None, seat.account) or bot != seat.bot:
        return False
    return not connecting or name == seat.name  # a new name at connection is a newcomer: the leaving was lost


def _garbled(raw: bytes | None, seat: Seat | None) -> bool:
    """Whether what stands in a name's place is the wreck of two lines."""
    if raw is None or (seat and raw == seat.raw):
        return False
    return len(raw) > MAX_RAW_NAME or MERGED.search(raw) is not None
