"""The topics and requests as an AsyncAPI 3 document, from the daemon's side."""

from importlib.metadata import version
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, Field, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, models_json_schema

from sidecar.daemon.catalogue import TOPICS, VERBS, RequestSpec, Topic, TopicDelivery
from sidecar.daemon.fleet import FLEET_VERBS
from sidecar.messages import FLEET, FleetResponse, Response, topic_of

Json: TypeAlias = dict[str, Any]

_PARAMETERS = {
    "server": "The game server's name.",
    "id": "The player's id.",
    "kind": "The alert's `kind`.",
    "verb": "The request's verb, known or not.",
}
_ABOUT = (
    "What the daemon publishes, and the requests that it answers. Ignore fields and topics that you do not "
    "know: more may be added without a new `schema`. Players write their own names, so escape all text."
)
_TRANSACTION = "Comes back in the response. Every subscriber sees every response, so use it to find yours."
_TOKEN = "The owner's token, which `sidecar token` prints. Only verbs that change state look at it."
_STORE = "The `store` in a server's `health`. With it, only that store's daemons answer."


class _Schemas(GenerateJsonSchema):
    def field_is_required(self, field: Any, total: bool) -> bool:
        """What goes out has every field, even one with a default."""
        return self.mode == "serialization" or super().field_is_required(field, total)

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

    def add_verb(self, verb: str, about: RequestSpec, *, fleet: bool) -> None:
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
        _, found = models_json_schema(
            list(self._models.items()), ref_template="#/components/schemas/{model}", schema_generator=_Schemas
        )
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
    for verb, about in VERBS.items():
        built.add_verb(verb, about, fleet=False)
    for verb in FLEET_VERBS:
        built.add_verb(verb, VERBS[verb], fleet=True)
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


def _request(name: str, about: RequestSpec, *, fleet: bool) -> type[BaseModel]:
    """The bus takes these fields off before a verb sees its arguments."""
    envelope: Json = {
        "transaction": (str | int | None, Field(None, description=_TRANSACTION)),
        "token": (str, Field(description=_TOKEN)) if about.changes_state else (str | None, None),
    }
    if fleet:
        envelope["store"] = (str | None, Field(None, description=_STORE))
    return create_model(f"{name}Request", __base__=about.arguments, __doc__=about.summary, **envelope)


def _response(name: str, verb: str, about: RequestSpec, *, fleet: bool) -> type[BaseModel]:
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
