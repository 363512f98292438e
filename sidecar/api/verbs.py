"""Each verb's arguments, and what answers it."""

from collections.abc import Callable
from typing import Any, TypeAlias

from sidecar.api import arguments, decisions, questions
from sidecar.state import StateCache
from sidecar.store.admin import AdminRepository

Verb: TypeAlias = tuple[type[Any], Callable[[AdminRepository, StateCache, Any], Any]]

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
