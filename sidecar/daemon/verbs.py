"""The requests that a daemon answers."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sidecar.analysis.skill import ModeKind
from sidecar.bus import Requests
from sidecar.daemon.worker import Worker
from sidecar.errors import SidecarError
from sidecar.ids import player_id
from sidecar.pipeline import Pipeline
from sidecar.pipeline.ratings import settled_skill

ArgumentsT = TypeVar("ArgumentsT", bound=BaseModel)


class _Arguments(BaseModel):
    model_config = ConfigDict(strict=True)


class AlertsRequest(_Arguments):
    limit: int = Field(default=100, ge=1, le=1000)


class SkillRequest(_Arguments):
    ids: list[str] = Field(max_length=1000)
    game: str | None = None
    mode_kind: ModeKind | None = None


def register_verbs(requests: Requests, pipeline: Pipeline, worker: Worker) -> None:
    def register(verb: str, shape: type[ArgumentsT], answer: Callable[[Pipeline, ArgumentsT], Any]) -> None:
        async def handle(request: dict[str, Any]) -> Any:
            arguments = _checked(shape, request)
            return await worker.run(lambda: answer(pipeline, arguments))

        requests.register(verb, handle)

    register("alerts", AlertsRequest, _inbox)
    register("skill", SkillRequest, _ratings)


def _checked(shape: type[ArgumentsT], request: dict[str, Any]) -> ArgumentsT:
    try:
        return shape.model_validate(request)
    except ValidationError as error:
        first = error.errors()[0]
        raise SidecarError(f"`{'.'.join(map(str, first['loc']))}`: {first['msg']}") from error


def _inbox(pipeline: Pipeline, request: AlertsRequest) -> list[dict[str, Any]]:
    context = pipeline.context
    ours = [
        case.alert
        for case in reversed(context.knowledge.cases.values())
        if case.alert.server == context.server
    ]
    return [alert.model_dump(mode="json", by_alias=True) for alert in ours[: request.limit]]


def _ratings(pipeline: Pipeline, request: SkillRequest) -> list[dict[str, Any]]:
    context = pipeline.context
    game, kind = request.game or context.game, request.mode_kind or context.mode_kind
    answers = []
    for player in map(player_id, request.ids):
        skill = pipeline.provisional_ratings().get(player)
        if skill is None or (skill.game, skill.mode_kind) != (game, kind):
            skill = settled_skill(context.knowledge, player, game, kind)
        answers.append(
            skill.model_dump(mode="json", exclude={"id", "schema_version", "server", "match", "t"})
        )
    return answers
