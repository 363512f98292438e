"""The requests for ratings, and for the match under way."""

from typing import Any

from sidecar.admin.arguments import Arguments, checked
from sidecar.answers import Lobby
from sidecar.bus import Requests
from sidecar.daemon.matchmaking_verbs import MatchmakingVerbs
from sidecar.daemon.ratings import Ratings, SkillRequest
from sidecar.daemon.worker import Worker
from sidecar.pipeline import Pipeline

_ENVELOPE = {"id", "schema_version", "server", "match", "t"}


def register_rating_verbs(requests: Requests, ratings: Ratings, worker: Worker) -> None:
    async def skill(request: dict[str, Any]) -> list[dict[str, Any]]:
        asked = checked(SkillRequest, request)
        return await worker.run(
            lambda: [each.model_dump(mode="json", exclude=_ENVELOPE) for each in ratings(asked)]
        )

    requests.register("skill", skill)
    MatchmakingVerbs(ratings, worker).register(requests)


def register_lobby_verb(requests: Requests, pipeline: Pipeline, worker: Worker) -> None:
    async def lobby(request: dict[str, Any]) -> Lobby:
        checked(Arguments, request)
        return await worker.run(pipeline.lobby)

    requests.register("lobby", lobby)
