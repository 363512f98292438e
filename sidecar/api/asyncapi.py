"""The topics and requests as an AsyncAPI 3 document, from the daemon's side."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, Field, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, models_json_schema

from sidecar import messages
from sidecar.alert_kinds import KINDS
from sidecar.api.registry import REQUESTS, Request
from sidecar.messages import FLEET, FleetResponse, Response, topic_of

Json: TypeAlias = dict[str, Any]

_PARAMETERS = {
    "server": "The game server's name.",
    "id": "The player's id.",
    "kind": f"The alert's `kind`. This release raises {', '.join(KINDS)}.",
    "verb": "The request's verb, known or not.",
}
_ABOUT = (
    "What the daemon publishes, and the requests that it answers. Ignore fields and topics that you do not "
    "know: more may be added without a new `schema`. Players write their own names, so escape all text."
)
_TRANSACTION = "Comes back in the response. Every subscriber sees every response, so use it to find yours."
_TOKEN = "The owner's token, which `sidecar token` prints. Only verbs that change state look at it."
_STORE = "The `store` in a server's `health`. With it, only that store's daemons answer."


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


class _Schemas(GenerateJsonSchema):
    def field_is_required(self, field: Any, total: bool) -> bool:
        """What goes out has every field, even one with a default."""
        always_sent = self.mode == "serialization" and not field.get("serialization_exclude_if")
        return always_sent or super().field_is_required(field, total)

    def model_schema(self, schema: Any) -> Any:
        """What only answers have is not required."""
        made, unpublished = super().model_schema(schema), getattr(schema["cls"], "unpublished", ())
        if unpublished and "required" in made:
            made["required"] = [name for name in made["required"] if name not in unpublished]
        return made

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _Document:
    def __init__(self) -> None:
        self.channels: Json = {}
        self.operations: Json = {}
        self.messages: Json = {}
        self._models: dict[type[BaseModel], JsonSchemaMode] = {}

    def add_topic(self, name: str, topic: Topic) -> None:
        payload = self._message(topic.payload, "serialization")
        deletes = any(delivery.deletes for delivery in topic.deliveries)
        self._channel(name, topic.address, [payload, *([self._deletion()] if deletes else [])])
        for delivery in topic.deliveries:
            sent = self._deletion() if delivery.deletes else payload
            self.operations[delivery.name] = _operation("send", name, sent, delivery)

    def add_request(self, about: Request, *, fleet: bool) -> None:
        verb = about.name
        name = ("Fleet" if fleet else "") + verb.title().replace("-", "")
        server = FLEET if fleet else "{server}"
        asked = self._message(_request(name, about, fleet=fleet), "validation")
        answered = self._message(_response(name, verb, about, fleet=fleet), "serialization")
        for message, direction in ((asked, "request"), (answered, "response")):
            self._channel(message, topic_of(server, f"{direction}/{verb}"), [message])
            self.messages[message]["correlationId"] = {"location": "$message.payload#/transaction"}
        delivery = TopicDelivery(f"answer{name}", about.summary, qos=1)
        self.operations[delivery.name] = _operation("receive", asked, asked, delivery) | {
            "reply": _route(answered, answered)
        }

    def schemas(self) -> Json:
        evidence: dict[type[BaseModel], JsonSchemaMode] = {
            kind.evidence: "validation" for kind in KINDS.values()
        }
        _, found = models_json_schema(
            list((self._models | evidence).items()),
            ref_template="#/components/schemas/{model}",
            schema_generator=_Schemas,
        )
        found["$defs"]["Alert"]["allOf"] = [
            {
                "description": kind.meaning,
                "if": {"properties": {"kind": {"const": name}}},
                "then": {"properties": {"evidence": _ref("components/schemas", kind.evidence.__name__)}},
            }
            for name, kind in KINDS.items()
        ]
        return dict(found["$defs"])

    def _message(self, model: type[BaseModel], mode: JsonSchemaMode) -> str:
        self._models[model] = mode
        self.messages[model.__name__] = {"payload": _ref("components/schemas", model.__name__)}
        return model.__name__

    def _deletion(self) -> str:
        self.messages["Deletion"] = {
            "summary": "No bytes at all, which deletes the retained topic.",
            "contentType": "text/plain",
            "payload": {"type": "string", "maxLength": 0},
        }
        return "Deletion"

    def _channel(self, name: str, address: str, messages: list[str]) -> None:
        channel: Json = {"address": address}
        if used := [each for each in _PARAMETERS if f"{{{each}}}" in address]:
            channel["parameters"] = {each: _ref("components/parameters", each) for each in used}
        self.channels[name] = channel | {
            "messages": {each: _ref("components/messages", each) for each in messages}
        }


def document() -> Json:
    built = _Document()
    for name, topic in TOPICS.items():
        built.add_topic(name, topic)
    for request in REQUESTS.values():
        built.add_request(request, fleet=False)
    for request in REQUESTS.values():
        if request.fleet:
            built.add_request(request, fleet=True)
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "game-sidecar",
            "version": version("game-sidecar"),
            "description": _ABOUT,
            "license": {"name": "MIT"},
        },
        "defaultContentType": "application/json",
        "servers": {
            "broker": {
                "host": "127.0.0.1:1883",
                "protocol": "mqtt",
                "protocolVersion": "3.1.1",
                "description": "The embedded broker, unless the `broker` setting names another.",
            }
        },
        "channels": built.channels,
        "operations": built.operations,
        "components": {
            "parameters": {name: {"description": text} for name, text in _PARAMETERS.items()},
            "messages": built.messages,
            "schemas": built.schemas(),
        },
    }


def _request(name: str, about: Request, *, fleet: bool) -> type[BaseModel]:
    """The dispatcher takes these fields off before a handler sees its arguments."""
    envelope: Json = {
        "transaction": (str | int | None, Field(None, description=_TRANSACTION)),
        "token": (str, Field(description=_TOKEN)) if about.changes_state else (str | None, None),
    }
    if fleet:
        envelope["store"] = (str | None, Field(None, description=_STORE))
    return create_model(f"{name}Request", __base__=about.arguments, __doc__=about.summary, **envelope)


def _response(name: str, verb: str, about: Request, *, fleet: bool) -> type[BaseModel]:
    fields: Json = {"verb": (Literal[verb], ...), "data": (about.answer | None, ...)}
    return create_model(
        f"{name}Response",
        __base__=FleetResponse if fleet else Response,
        __doc__="`data` is null after an error, and `error` is null otherwise.",
        **fields,
    )


def _operation(action: str, channel: str, message: str, delivery: TopicDelivery) -> Json:
    binding = {"qos": delivery.qos, "retain": delivery.retain, "bindingVersion": "0.2.0"}
    return {
        "action": action,
        "summary": delivery.summary,
        **_route(channel, message),
        "bindings": {"mqtt": binding},
    }


def _route(channel: str, message: str) -> Json:
    return {"channel": _ref("channels", channel), "messages": [_ref(f"channels/{channel}/messages", message)]}


def _ref(place: str, name: str) -> Json:
    return {"$ref": f"#/{place}/{name}"}
