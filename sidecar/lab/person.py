"""One player's part in a recorded match."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf
from typing import Any, Self

from msgspec.structs import replace as amended

from sidecar.analysis.protocol import Lobby
from sidecar.events import SPECTATOR, Event, Fight, FlagReturned, PlayerEvent, Sight, TeamChange
from sidecar.ids import account_id, digest, name_id
from sidecar.play.members import Member
from sidecar.play.stay import Spell


@dataclass(frozen=True, slots=True)
class Person:
    id: str
    name: str
    account: str | None
    bot: bool
    lasting: bool
    """Their id holds beyond this match. Not so under a default name."""
    remembered: bool
    """An alert may name them."""
    team: str | None
    """The one declared team that they played for. None if they had none, or changed sides."""
    spells: tuple[Spell, ...]
    joined_s: float
    left_s: float
    kills: int
    deaths: int

    @classmethod
    def of(
        cls, members: Sequence[Member], slot: int, name: str | None, own: Sequence[Event], lobby: Lobby
    ) -> Self:
        """`members` share an id, which was made from `name` if from any. `own` are their events."""
        player, stays = members[0].player, [member.stay for member in members]
        lasting = not player.id.startswith("x-")
        spells = _merged(
            [(a - lobby.started, b - lobby.started) for s in stays for a, b in s.spells(lobby.now)]
        )
        times = [event.t or 0.0 for event in (*own[:1], *own[-1:])] + [t for spell in spells for t in spell]
        teams = {event.team for event in own if isinstance(event, TeamChange)} - {None, SPECTATOR}
        return cls(
            id=player.id,
            name=(name or player.name) if lasting else f"({slot})Player",
            account=stays[0].account if player.verified else None,
            bot=stays[0].bot,
            lasting=lasting,
            remembered=any(member.remembered for member in members),
            team=teams.pop() if len(teams) == 1 else None,
            spells=spells,
            joined_s=min(times, default=0.0),
            left_s=inf if any(stay.present for stay in stays) else max(times, default=0.0),
            kills=sum(stay.kills for stay in stays),
            deaths=sum(stay.deaths for stay in stays),
        )

    def disguised(self, salt: str) -> Self:
        """The same salt gives them the same disguise in every match."""
        if not self.lasting:
            return self
        name = f"p{digest(salt, self.id)}"
        account = name if self.account else None
        new_id = (account and account_id(account)) or name_id(name, bot=self.bot)
        return replace(self, id=new_id, name=name, account=account)

    def beside(self, other: "Person") -> list[Spell]:
        """When both were playing."""
        shared = ((max(a, c), min(b, d)) for a, b in self.spells for c, d in other.spells)
        return [(start, end) for start, end in shared if start < end]

    def breaks(self, slot: int, own: Sequence[Event]) -> tuple[list[Event], list[Event]]:
        """Moves back from the spectators, and moves to them, which stand for their time away."""
        changes = [event for event in own if isinstance(event, TeamChange)]
        back: list[Event] = []
        away: list[Event] = []
        for (_, left), (returned, _) in pairwise(self.spells):
            team = next((e.team for e in reversed(changes) if (e.t or 0.0) <= returned), None)
            away.append(TeamChange(left, slot, SPECTATOR))
            back.append(TeamChange(returned, slot, team))
        return back, away


def renumbered(event: Event, slots: Mapping[int, int], t: float) -> Event:
    """The event at another time, with other slots for its players."""
    changes: dict[str, Any] = {"t": t}
    if isinstance(event, Fight):
        changes["victim"] = slots[event.victim]
        changes["attacker"] = None if event.attacker is None else slots[event.attacker]
    elif isinstance(event, PlayerEvent | TeamChange | FlagReturned) and event.slot is not None:
        changes["slot"] = slots.get(event.slot)
        if isinstance(event, Sight):
            changes["sees"] = tuple(slots[seen] for seen in event.sees if seen in slots)
    return amended(event, **changes)


def _merged(spells: list[Spell]) -> tuple[Spell, ...]:
    merged: list[Spell] = []
    for start, end in sorted(spells):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return tuple(merged)
