"""The summary of a match."""

from collections.abc import Iterable

from sidecar.messages import Standing
from sidecar.play.members import Member


def standings(members: Iterable[Member], *, has_teams: bool) -> list[Standing]:
    """Everyone who fought, once each however often they came back, best first."""
    lines: dict[str, Standing] = {}
    for member in members:
        stay, player = member.stay, member.player
        if stay.fought:
            earlier = lines.get(player.id)
            lines[player.id] = Standing(
                id=player.id,
                name=player.name,
                verified=player.verified,
                bot=stay.bot,
                team=stay.played_for if has_teams else None,
                kills=stay.kills + (earlier.kills if earlier else 0),
                deaths=stay.deaths + (earlier.deaths if earlier else 0),
            )
    return sorted(lines.values(), key=lambda line: (-line.kills, line.deaths, line.id))
