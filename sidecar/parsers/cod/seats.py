"""Who sits in which slot of a Call of Duty server."""

import re
from collections import Counter
from collections.abc import Iterable

from sidecar import events
from sidecar.parsers import idtech, text
from sidecar.parsers.cod import terms
from sidecar.parsers.idtech import MAX_RAW_NAME, MERGED, SLOTS, IdTech, IdTechSeat, Time

DEMO_RECORDER = b"[3arc]democlient"
"""Black Ops gives it a slot."""

_TEST_CLIENT = re.compile(rb"bot\d{1,3}")
_STUDIO_TAG = b"[3arc]"
_WORLD_AT_WAR = "cod5"
_WORLD_AT_WAR_GUID = b"1277538174"
_PEOPLE_WITH_GUID_0 = frozenset({"cod1", "coduo", "cod2"})
"""Here it is anyone whose key was not checked, and such people play beside those whose key was."""


def is_bot(game: str, guid: bytes, raw: bytes, *, people_have_guids: bool) -> bool:
    """On a server that checks no keys everyone has GUID 0, so that alone marks no bot."""
    if guid[:3].lower() == b"bot" or guid == _WORLD_AT_WAR_GUID or raw == DEMO_RECORDER:
        return True
    if text.account(guid):
        return game == _WORLD_AT_WAR and _TEST_CLIENT.fullmatch(raw) is not None
    if _TEST_CLIENT.fullmatch(raw) or raw.startswith(_STUDIO_TAG):
        return True
    return guid == b"0" and people_have_guids and game not in _PEOPLE_WITH_GUID_0


def guid_of_bots(game: str, seats: Iterable[IdTechSeat]) -> bytes | None:
    """World at War gives all its bots one GUID. If all share it, they are people on one key."""
    if game != _WORLD_AT_WAR:
        return None
    holders = Counter(guid for guid, _ in {(seat.guid, seat.name) for seat in seats if seat.account})
    return next((guid for guid, names in holders.items() if names >= 3 and len(holders) > 1), None)


SPACE = ord(" ")
_LONGEST_NAME = 32


class Memory(idtech.Memory):
    long_guids: bool = False
    people_have_guids: bool = False
    bots_guid: bytes | None = None


def slot_in(fields: list[bytes]) -> int | None:
    """The slot after a GUID. A space in the GUID is the stamp of another line, which ran into this one."""
    return None if SPACE in fields[0] else SLOTS.get(fields[1])


def _is_same_person(seat: IdTechSeat, guid: bytes, account: str | None, *, same_name: bool) -> bool:
    """With no account, a new name may be a new person, and to merge two people is the worse error."""
    if seat.bot:
        return same_name and guid == seat.guid
    return account in (seat.account, None) and (account is not None or same_name)


class CodSeats(IdTech):
    """Reads joins and quits, and fills their gaps from the players that other lines name."""

    _memory: Memory

    def _identify(self, t: Time, slot: int, guid: bytes, raw: bytes, side: bytes = b"") -> None:
        """Every line names its players, which is how renames and silent changes of hands come to light."""
        seat = self._seats.get(slot)
        if seat is not None and seat.joined and raw == seat.raw and guid == seat.guid:
            if side == seat.side or not side:
                return
            known = True
        else:
            known = False
        memory = self._memory
        team = terms.TEAMS.get(side)
        if memory.teams is False and team != events.SPECTATOR:
            team = None  # free-for-all players still wear a side's uniform
        if seat is None or not known:
            name, account = terms.player_name(raw), text.account(guid)
            same_name = seat and seat.name in (name, terms.player_name(terms.untagged(raw)))
            if seat and seat.joined and _is_same_person(seat, guid, account, same_name=bool(same_name)):
                self._rename(t, slot, seat, raw, name)
            else:
                seat = self._newcomer(t, slot, IdTechSeat(raw, name, account, team, guid=guid[:MAX_RAW_NAME]))
        seat.guid, seat.side = guid[:MAX_RAW_NAME], side[:MAX_RAW_NAME]
        if team != seat.team and (team or (side and seat.team == events.SPECTATOR)):
            self._change_team(t, slot, seat, team)

    def _newcomer(self, t: Time, slot: int, seat: IdTechSeat) -> IdTechSeat:
        """Seats them. Their GUID may show that some who came earlier are bots, who are announced again."""
        memory = self._memory
        memory.long_guids = memory.long_guids or len(seat.guid) > 16
        others = {at: other for at, other in self._seats.items() if at != slot and other.joined}
        if seat.account and not self._is_bot(seat):
            memory.people_have_guids = True
            memory.bots_guid = guid_of_bots(memory.game, [seat, *others.values()]) or memory.bots_guid
            for at, other in others.items():
                if not other.bot and self._is_bot(other):
                    other.account, other.bot = None, True
                    self._join(t, at, other)
        if self._is_bot(seat):
            seat.account, seat.bot = None, True
        self._join(t, slot, seat)
        return seat

    def _is_bot(self, seat: IdTechSeat) -> bool:
        memory = self._memory
        return seat.guid == memory.bots_guid or is_bot(
            memory.game, seat.guid, seat.raw, people_have_guids=memory.people_have_guids
        )

    def _joined(self, t: Time, rest: bytes) -> bool:
        fields = rest.split(b";", 2)
        if len(fields) != 3 or (slot := slot_in(fields)) is None:
            return False
        guid, _, raw = fields
        if len(raw) > MAX_RAW_NAME or (len(raw) > _LONGEST_NAME and MERGED.search(raw)):
            return False
        if (seat := self._seats.get(slot)) and raw.rstrip() != seat.raw.rstrip():
            self._quit(t, slot)  # with shared keys, the same GUID does not make it the same person
        if raw != DEMO_RECORDER:
            self._identify(t, slot, guid, raw)
        return True

    def _left(self, t: Time, rest: bytes) -> bool:
        fields = rest.split(b";", 2)
        if len(fields) != 3 or (slot := slot_in(fields)) is None:
            return False
        self._quit(t, slot)
        return True

    def _joined_team(self, t: Time, rest: bytes) -> bool:
        fields = rest.removesuffix(b";").split(b";", 3)
        if len(fields) != 4 or (slot := slot_in(fields)) is None or self._garbled(slot, fields[3]):
            return False
        self._identify(t, slot, fields[0], fields[3], fields[2])
        return True

    def _sits(self, slot: int | None, raw: bytes) -> bool:
        seat = self._seats.get(-1 if slot is None else slot)
        return seat is not None and seat.raw == raw

    def _garbled(self, slot: int | None, raw: bytes) -> bool:
        """Whether what stands in a name's place is the wreck of two lines."""
        return not self._sits(slot, raw) and (len(raw) > MAX_RAW_NAME or MERGED.search(raw) is not None)
