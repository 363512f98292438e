"""The requests that draw on the match under way."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from sidecar.admin.arguments import Arguments, checked
from sidecar.analysis.skill import ModeKind
from sidecar.answers import Lobby
from sidecar.bus import Requests
from sidecar.daemon.worker import Worker
from sidecar.ids import player_id
from sidecar.messages import Skill
from sidecar.pipeline import Pipeline
from sidecar.pipeline.ratings import settled_skill


class SkillRequest(BaseModel):
    model_config = ConfigDict(strict=True)

    ids: list[str] = Field(max_length=1000)
    game: str | None = None
    mode_kind: ModeKind | None = None


def register_verbs(requests: Requests, pipeline: Pipeline, worker: Worker) -> None:
    async def skill(request: dict[str, Any]) -> list[dict[str, Any]]:
        asked = checked(SkillRequest, request)
        return await worker.run(lambda: _ratings(pipeline, asked))

    async def lobby(request: dict[str, Any]) -> Lobby:
        checked(Arguments, request)
        return await worker.run(pipeline.lobby)

    requests.register("skill", skill)
    requests.register("lobby", lobby)


def current_skills(pipeline: Pipeline, request: SkillRequest) -> list[Skill]:
    """To be called on the worker."""
    context = pipeline.context
    game, kind = request.game or context.game, request.mode_kind or context.mode_kind
    skills = []
    for player in map(context.knowledge.person, map(player_id, request.ids)):
        skill = pipeline.provisional_ratings().get(player)
        if skill is None or (skill.game, skill.mode_kind) != (game, kind):
            skill = settled_skill(context.knowledge, player, game, kind)
        skills.append(skill)
    return skills


def _ratings(pipeline: Pipeline, request: SkillRequest) -> list[dict[str, Any]]:
    return [
        skill.model_dump(mode="json", exclude={"id", "schema_version", "server", "match", "t"})
        for skill in current_skills(pipeline, request)
    ]
