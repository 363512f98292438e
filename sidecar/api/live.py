"""The requests about the match under way."""

from sidecar.answers import Lobby
from sidecar.api.arguments import Arguments, RequestContext


def lobby(context: RequestContext, _: Arguments) -> Lobby:
    return context.pipeline.lobby()
