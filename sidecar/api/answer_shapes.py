"""The answers that the daemon writes as plain objects. Tests hold real answers to these models."""

from typing import Any, Literal

from pydantic import BaseModel, create_model

from sidecar.messages import MatchMessage, Player, Skill

_ENVELOPE = MatchMessage.model_fields.keys() - {"final"}
_RATING: dict[str, Any] = {
    name: (field.annotation, ...) for name, field in Skill.model_fields.items() if name not in _ENVELOPE
}
Rating = create_model("Rating", __doc__="`final` is false if it includes the match under way.", **_RATING)


class RatingsPage(BaseModel):
    """Give `next` as the next request's `after`. It is null on the last page."""

    ratings: list[Rating]
    next: str | None


class RatedPlayer(Player):
    rating: float
    sigma: float


class Entry(RatedPlayer):
    """`index` is their place in the request's `ids`."""

    index: int


class Group(BaseModel):
    """`rating` is the players' mean."""

    players: list[Entry]
    rating: float


class Team(Group):
    p_win: float


class Balanced(BaseModel):
    """`moves` are those who change sides."""

    teams: list[Team]
    fair: bool
    moves: list[Entry]


class GroupWithTeams(Group):
    teams: list[Team]


class Queue(BaseModel):
    """The weakest lobby is first. Lobbies have `teams` if the request had `balance`."""

    lobbies: list[Group | GroupWithTeams]
    waiting: list[Entry]


class Level(BaseModel):
    """Levels count from 1. `low` and `high` suit the two ends of the rating's 80% interval."""

    level: int
    low: int
    high: int
    basis: Literal["rank", "bots"]
    p_win: float | None
    player: RatedPlayer


class Erased(BaseModel):
    """`erased` counts those who had anything stored. `linked` are the other ids that went with them."""

    erased: int
    linked: list[str]
    warnings: list[str]


class OptedIn(BaseModel):
    opted_in: int
