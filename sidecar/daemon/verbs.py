"""The requests for ratings, and for the match under way."""

from typing import Any

from sidecar.answers import Lobby
from sidecar.api.arguments import Arguments, checked
from sidecar.api.ratings import Ratings, RatingsRequest, SkillRequest, ratings_page
from sidecar.daemon.matchmaking_verbs import MatchmakingVerbs
from sidecar.daemon.worker import Worker
from sidecar.messages import Skill
from sidecar.mqtt import Requests
from sidecar.pipeline import Pipeline
from sidecar.state import StateCache
from sidecar.store import Store

_ENVELOPE = {"id", "schema_version", "server", "match", "t"}


def register_rating_verbs(
    requests: Requests, ratings: Ratings, store: Store, state_cache: StateCache, worker: Worker
) -> None:
    async def skill(request: dict[str, Any]) -> list[dict[str, Any]]:
        asked = checked(SkillRequest, request)
        return await worker.run(lambda: _without_envelope(ratings(asked)))

    async def everyone(request: dict[str, Any]) -> dict[str, Any]:
        asked = checked(RatingsRequest, request)
        skills, after = await worker.run(lambda: ratings_page(store, state_cache, asked))
        return {"ratings": _without_envelope(skills), "next": after}

    requests.register("skill", skill)
    requests.register("ratings", everyone)
    MatchmakingVerbs(ratings, worker).register(requests)


def register_lobby_verb(requests: Requests, pipeline: Pipeline, worker: Worker) -> None:
    async def lobby(request: dict[str, Any]) -> Lobby:
        checked(Arguments, request)
        return await worker.run(pipeline.lobby)

    requests.register("lobby", lobby)


def _without_envelope(skills: list[Skill]) -> list[dict[str, Any]]:
    return [each.model_dump(mode="json", exclude=_ENVELOPE) for each in skills]
