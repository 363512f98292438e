"""Tells Call of Duty's bots from people. No field of the log says which is which."""

import re
from collections import Counter
from collections.abc import Iterable

from sidecar.dialects import text
from sidecar.dialects.idtech import Seat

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


def guid_of_bots(game: str, seats: Iterable[Seat]) -> bytes | None:
    """World at War gives all its bots one GUID. If all share it, they are people on one key."""
    if game != _WORLD_AT_WAR:
        return None
    holders = Counter(guid for guid, _ in {(seat.guid, seat.name) for seat in seats if seat.account})
    return next((guid for guid, names in holders.items() if names >= 3 and len(holders) > 1), None)
