"""Every topic and verb, with what the models cannot say: how it is sent, and what it is for."""

from dataclasses import dataclass
from types import GenericAlias
from typing import Any, get_type_hints

from pydantic import BaseModel

from sidecar import messages
from sidecar.answers import Lobby
from sidecar.api import answer_shapes as shapes
from sidecar.api.arguments import Arguments
from sidecar.api.ratings import RatingsRequest, SkillRequest
from sidecar.api.verbs import DECISIONS, QUESTIONS
from sidecar.daemon.matchmaking_verbs import BalanceRequest, DifficultyRequest, LobbiesRequest
from sidecar.daemon.privacy import ForgetRequest, Players
from sidecar.messages import FLEET, topic_of


@dataclass(frozen=True, slots=True)
class TopicDelivery:
    """One way in which a topic is published."""

    name: str
    summary: str
    qos: int = 0
    retain: bool = False
    deletes: bool = False


@dataclass(frozen=True, slots=True)
class Topic:
    address: str
    payload: type[BaseModel]
    deliveries: tuple[TopicDelivery, ...]


@dataclass(frozen=True, slots=True)
class RequestSpec:
    summary: str
    arguments: type[BaseModel]
    answer: Any
    changes_state: bool = False


def _topic(
    subtopic: str, payload: type[BaseModel], *deliveries: TopicDelivery, server: str = "{server}"
) -> Topic:
    return Topic(topic_of(server, subtopic), payload, deliveries)


_PERIODIC = "Each period if changed, and at match end."

TOPICS = {
    "status": _topic(
        "status",
        messages.Status,
        TopicDelivery("sendStatus", "On connecting and leaving; also the will.", qos=1, retain=True),
    ),
    "health": _topic(
        "health",
        messages.Health,
        TopicDelivery(
            "sendHealth", "On connecting, and on change at most once a second.", qos=1, retain=True
        ),
    ),
    "identity": _topic("identity/{id}", messages.Identity, TopicDelivery("sendIdentity", _PERIODIC)),
    "teams": _topic("teams", messages.Teams, TopicDelivery("sendTeams", _PERIODIC)),
    "skill": _topic(
        "skill/{id}",
        messages.Skill,
        TopicDelivery(
            "sendSkillEstimate", "Each period if changed, and after an old log is read.", retain=True
        ),
        TopicDelivery(
            "sendSettledSkill", "At match end, and after a merge or a reconnection.", qos=1, retain=True
        ),
        TopicDelivery("sendPassingSkill", "Of a player who cannot be known again."),
        TopicDelivery(
            "deleteSkill",
            "The player expired, was erased or was merged, or the match did not count.",
            qos=1,
            retain=True,
            deletes=True,
        ),
    ),
    "alerts": _topic(
        "alerts/{kind}",
        messages.Alert,
        TopicDelivery("sendAlert", "When a case opens or changes. It may arrive twice.", qos=1),
    ),
    "match": _topic(
        "match",
        messages.MatchSummary,
        TopicDelivery("sendMatch", "At match end. It may arrive twice.", qos=1),
        TopicDelivery("sendKnownMatch", "At the end of a match that was already learned."),
    ),
    "responses": _topic(
        "response/{verb}", messages.Response, TopicDelivery("sendResponse", "After each request.", qos=1)
    ),
    "fleetResponses": _topic(
        "response/{verb}",
        messages.FleetResponse,
        TopicDelivery("sendFleetResponse", "After each request, by one daemon of each store.", qos=1),
        server=FLEET,
    ),
}

_ADMIN_SUMMARIES = {
    "players": "Search and sort the known players.",
    "player": "One player's names, ratings, history, habits, alerts and notes.",
    "alerts": "The inbox: the latest revision of each case, the last changed first.",
    "audit": "Decisions and notes, newest first.",
    "watch": "Put players on the watchlist.",
    "unwatch": "Take players off the watchlist.",
    "confirm": "Confirm a case.",
    "dismiss": "Dismiss a case.",
    "undo": "Take back the decision on a case.",
    "allow": "Let players go easy on each other. Give `ids` or `case`.",
    "disallow": "End an `allow`. Give `ids` or `case`.",
    "note": "Keep a `note` on a `player` or a `case`.",
}

VERBS = {
    "skill": RequestSpec(
        "One rating for each id, in order.", SkillRequest, GenericAlias(list, shapes.Rating)
    ),
    "ratings": RequestSpec("Everyone's rating, a page at a time.", RatingsRequest, shapes.RatingsPage),
    "balance": RequestSpec(
        "Two fair teams, or the fewest moves to fair ones.", BalanceRequest, shapes.Balanced
    ),
    "lobbies": RequestSpec("A queue split into full lobbies of like skill.", LobbiesRequest, shapes.Queue),
    "difficulty": RequestSpec("The bot level that suits a player.", DifficultyRequest, shapes.Level),
    "lobby": RequestSpec("The match under way.", Arguments, Lobby),
    **{
        verb: RequestSpec(
            _ADMIN_SUMMARIES[verb], arguments, get_type_hints(work)["return"], verb in DECISIONS
        )
        for verb, (arguments, work) in (QUESTIONS | DECISIONS).items()
    },
    "forget": RequestSpec("Erase players.", ForgetRequest, shapes.Erased, changes_state=True),
    "opt-in": RequestSpec("End players' opt-out.", Players, shapes.OptedIn, changes_state=True),
}
