"""Who is in a match, and their scores."""

from collections.abc import Iterable, Sequence

from sidecar.messages import Standing
from sidecar.play.members import Member


def standings(members: Iterable[Member], *, has_teams: bool) -> list[Standing]:
    """Everyone who fought, once each however often they came back, best first."""
    return _totals((m, m.stay.played_for if has_teams else None) for m in members if m.stay.fought)


def seated(members: Sequence[Member], *, has_teams: bool) -> list[Standing]:
    """Those who are playing now, on their present teams, best first."""
    playing = {member.player.id for member in members if member.stay.playing}
    stays = sorted((m for m in members if m.player.id in playing), key=lambda m: m.stay.playing)
    return _totals((m, m.stay.team if has_teams else None) for m in stays)


def _totals(stays: Iterable[tuple[Member, str | None]]) -> list[Standing]:
    """Of a player's stays, the last gives the name and the team."""
    lines: dict[str, Standing] = {}
    for member, team in stays:
        stay, player = member.stay, member.player
        earlier = lines.get(player.id)
        lines[player.id] = Standing(
            id=player.id,
            name=player.name,
            verified=player.verified,
            bot=stay.bot,
            team=team,
            kills=stay.kills + (earlier.kills if earlier else 0),
            deaths=stay.deaths + (earlier.deaths if earlier else 0),
        )
    return sorted(lines.values(), key=lambda line: (-line.kills, line.deaths, line.id))
