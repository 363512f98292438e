"""The requests for fair teams, lobbies and bot levels."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, TypeAlias

from pydantic import Field

from sidecar.analysis.skill import ModeKind
from sidecar.api.arguments import Arguments, Id, checked
from sidecar.api.ratings import Ratings, SkillRequest
from sidecar.daemon.worker import Worker
from sidecar.errors import SidecarError
from sidecar.ids import player_id
from sidecar.matchmaking import (
    MAX_PLAYERS,
    Strength,
    TeamSplit,
    balance,
    difficulty,
    ranked_levels,
    split_queue,
)
from sidecar.messages import Skill
from sidecar.mqtt import Requests

Json: TypeAlias = dict[str, Any]

_MAX_QUEUE = 1000
_MAX_LEVELS = 100
_USUAL_LEVELS = 5


class _Rated(Arguments):
    game: str | None = None
    mode_kind: ModeKind | None = None


class _Players(_Rated):
    ids: list[Id] = Field(max_length=_MAX_QUEUE)
    parties: list[list[Id]] = Field(default=[])


class BalanceRequest(_Players):
    teams: list[list[Id]] = Field(default=[[], []], min_length=2, max_length=2)
    tolerance: float = Field(default=0.05, ge=0, le=0.49)
    size_gap: int = Field(default=1, ge=0, le=MAX_PLAYERS)


class LobbiesRequest(_Players):
    size: int
    balance: bool = False


class DifficultyRequest(_Rated):
    player: Id
    levels: int | None = Field(default=None, ge=2, le=_MAX_LEVELS)
    bots: list[Id] = Field(default=[], min_length=2, max_length=_MAX_LEVELS)
    p_win: float = Field(default=0.5, gt=0, lt=1)


class MatchmakingVerbs:
    """Only the ratings are read on the worker, so that a long queue does not hold up the logs."""

    def __init__(self, ratings: Ratings, worker: Worker) -> None:
        self._ratings, self._worker = ratings, worker

    def register(self, requests: Requests) -> None:
        requests.register("balance", self._balance)
        requests.register("lobbies", self._lobbies)
        requests.register("difficulty", self._difficulty)

    async def _balance(self, request: Json) -> Json:
        asked = checked(BalanceRequest, request)
        parties, sides = _places(asked.ids, asked.parties, "parties"), _sides(asked)
        skills = await self._skills(asked.ids, asked)
        split = await asyncio.to_thread(
            balance, _strengths(skills), parties, sides, tolerance=asked.tolerance, size_gap=asked.size_gap
        )
        return {**_teams(split, skills), "fair": split.fair, "moves": _entries(split.moved, skills)}

    async def _lobbies(self, request: Json) -> Json:
        asked = checked(LobbiesRequest, request)
        parties = _places(asked.ids, asked.parties, "parties")
        skills = await self._skills(asked.ids, asked)
        lobbies, waiting = await asyncio.to_thread(
            split_queue, _strengths(skills), asked.size, parties, teams=asked.balance
        )
        return {
            "lobbies": [
                _group(lobby.players, skills) | (_teams(lobby.split, skills) if lobby.split else {})
                for lobby in lobbies
            ],
            "waiting": _entries(waiting, skills),
        }

    async def _difficulty(self, request: Json) -> Json:
        asked = checked(DifficultyRequest, request)
        if asked.bots and asked.levels:
            raise SidecarError("give `levels` or `bots`, not both")
        skills = await self._skills([asked.player, *asked.bots], asked)
        for at, bot in enumerate(skills[1:]):
            if bot.basis == ["prior"]:
                raise SidecarError(
                    f"`bots.{at}`: no rating in this game and mode; bots need `analysis.include_bots`"
                )
        player, *bots = _strengths(skills)
        found = difficulty(player, bots or ranked_levels(asked.levels or _USUAL_LEVELS), asked.p_win)
        # Against levels that were never measured, a chance would only repeat the convention.
        odds = {"basis": "bots", "p_win": round(found.p_win, 3)} if bots else {"basis": "rank", "p_win": None}
        return asdict(found) | odds | {"player": _entry(skills[0])}

    async def _skills(self, ids: list[str], asked: _Rated) -> list[Skill]:
        request = SkillRequest(ids=ids, game=asked.game, mode_kind=asked.mode_kind)
        return await self._worker.run(lambda: self._ratings(request))


def _places(ids: Sequence[str], groups: Sequence[Sequence[str]], field: str) -> list[list[int]]:
    """Each group as places in `ids`. An error names a place, never a GUID: every subscriber reads it."""
    places: dict[str, int] = {}
    for at, given in enumerate(ids):
        if (first := places.setdefault(player_id(given), at)) != at:
            raise SidecarError(f"`ids.{at}`: the same player as `ids.{first}`")
    for number, group in enumerate(groups):
        for at, given in enumerate(group):
            if player_id(given) not in places:
                raise SidecarError(f"`{field}.{number}.{at}`: this player is not in `ids`")
    return [[places[player_id(given)] for given in group] for group in groups]


def _sides(asked: BalanceRequest) -> dict[int, int]:
    sides: dict[int, int] = {}
    for side, team in enumerate(_places(asked.ids, asked.teams, "teams")):
        for at, place in enumerate(team):
            if place in sides:
                raise SidecarError(f"`teams.{side}.{at}`: this player is already in a team")
            sides[place] = side
    return sides


def _strengths(skills: Iterable[Skill]) -> list[Strength]:
    return [Strength(skill.rating, skill.sigma) for skill in skills]


def _entry(skill: Skill) -> Json:
    return skill.player.model_dump() | {"rating": skill.rating, "sigma": skill.sigma}


def _entries(places: Iterable[int], skills: Sequence[Skill]) -> list[Json]:
    return [{"index": place} | _entry(skills[place]) for place in places]


def _group(places: Sequence[int], skills: Sequence[Skill]) -> Json:
    mean = sum(skills[place].rating for place in places) / len(places)
    return {"players": _entries(places, skills), "rating": round(mean, 2)}


def _teams(split: TeamSplit, skills: Sequence[Skill]) -> Json:
    first, second = (_group(team, skills) for team in split.teams)
    p_win = round(split.p_win, 3)
    return {"teams": [first | {"p_win": p_win}, second | {"p_win": round(1 - p_win, 3)}]}
