"""Each verb's arguments, and what answers it."""

from collections.abc import Callable
from typing import Any, TypeAlias

from sidecar.admin import arguments, decisions, questions
from sidecar.knowledge import Knowledge
from sidecar.store.desk import Desk

Verb: TypeAlias = tuple[type[Any], Callable[[Desk, Knowledge, Any], Any]]

QUESTIONS: dict[str, Verb] = {
    "players": (arguments.PlayersQuery, questions.players),
    "player": (arguments.PlayerQuery, questions.player),
    "alerts": (arguments.AlertsQuery, questions.alerts),
    "audit": (arguments.AuditQuery, questions.audit),
}
DECISIONS: dict[str, Verb] = {
    "watch": (arguments.Watching, decisions.watch),
    "unwatch": (arguments.OnPlayers, decisions.unwatch),
    "confirm": (arguments.OnCase, decisions.confirm),
    "dismiss": (arguments.OnCase, decisions.dismiss),
    "undo": (arguments.OnCase, decisions.undo),
    "allow": (arguments.OnGroup, decisions.allow),
    "disallow": (arguments.OnGroup, decisions.disallow),
    "note": (arguments.Noting, decisions.note),
}
