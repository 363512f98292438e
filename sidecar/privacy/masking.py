"""Masks the names and accounts of chosen players in a stretch of events, and changes nothing else."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from msgspec.structs import replace

from sidecar.events import Event, Join, Quit, Rename, TeamChange
from sidecar.ids import account_id, is_masked, mask, name_id
from sidecar.match.aggregates import ACCOUNTS, SHARED_ACCOUNTS
from sidecar.match.slots import Seats, is_same_person, masked
from sidecar.state import StateCache, tombstone

Hides: TypeAlias = Callable[[str, str | None], bool]
"""Whether to mask the player with this name and account."""


def erased_in(state_cache: StateCache, played_at: float = 0.0) -> Hides:
    """Picks out whoever was erased after `played_at`, and has not come back since."""
    accounts, shared = state_cache.table(ACCOUNTS), state_cache.table(SHARED_ACCOUNTS)

    def hides(name: str, account: str | None) -> bool:
        if is_masked(name) or is_masked(account):
            return True
        player = account_id(account) if account else None
        if player is None or shared.get(player):
            player = name_id(name)
        erased_at = state_cache.tombstones.get(tombstone(player), -1.0)
        return erased_at >= played_at and not accounts.get(state_cache.person(player))

    return hides


def mask_events(
    seated: Sequence[Join], events: Sequence[Event], hides: Hides
) -> tuple[list[Join], list[Event]]:
    """The seats and the events that follow them. A player is masked under every name that they wore."""
    everything: list[Event] = [*seated, *events]
    for tenure in _tenures(everything):
        account = next((join.account for join in tenure.values() if join.account), None)
        if any(hides(join.name, account) for join in tenure.values()):
            for at in tenure:
                event = everything[at]
                if isinstance(event, Join):
                    everything[at] = masked(event)
                elif isinstance(event, Rename):
                    everything[at] = replace(event, name=mask(event.name))
    return [join for join in everything[: len(seated)] if isinstance(join, Join)], everything[len(seated) :]


def seated_after(seated: Sequence[Join], events: Sequence[Event]) -> list[Join]:
    seats = Seats(seated)
    for event in events:
        if isinstance(event, (Join, Quit, Rename, TeamChange)):
            seats.apply(event)
    return list(seats.joins.values())


def _tenures(events: Sequence[Event]) -> list[dict[int, Join]]:
    """For each time that someone held a slot, the seat after each event that names them, by its index."""
    seats = Seats()
    current: dict[int, dict[int, Join]] = {}
    tenures = []
    for at, event in enumerate(events):
        if not isinstance(event, (Join, Quit, Rename)):
            continue
        slot = event.slot
        if isinstance(event, Quit) or (
            isinstance(event, Join) and not is_same_person(seats.holder(slot), event)
        ):
            current.pop(slot, None)
        seats.apply(event)
        if not isinstance(event, Quit):
            if slot not in current:
                current[slot] = {}
                tenures.append(current[slot])
            current[slot][at] = seats.holder(slot)
    return tenures
