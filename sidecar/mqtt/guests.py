"""What a guest may do: a client of the embedded broker that has not shown the owner's token.

Under `sidecar/`, whatever is not listed here is the owner's. Other programs' topics are open.
"""

OWNER = "admin"
OPEN_VERBS = frozenset({"skill", "ratings", "balance", "lobbies", "difficulty"})
_OPEN_CHANNELS = frozenset({"status", "health", "skill", "match"})
_WILDCARDS = frozenset({"+", "#"})


def may_read(topic: str) -> bool:
    match topic.split("/"):
        case ["sidecar", _, "response", verb]:
            return verb in OPEN_VERBS
        case ["sidecar", _, channel, *_]:
            return channel in _OPEN_CHANNELS
    return _is_foreign(topic)


def may_subscribe(topic_filter: str) -> bool:
    """Refuses a filter that could bring nothing, so that its client finds out. `may_read` sifts the rest."""
    match topic_filter.split("/"):
        case ["sidecar", "#"]:
            return True
        case ["sidecar", _, "response", wild] | ["sidecar", _, wild, *_] if wild in _WILDCARDS:
            return True
    return may_read(topic_filter)


def may_publish(topic: str) -> bool:
    match topic.split("/"):
        case ["sidecar", _, "request", verb]:
            return verb in OPEN_VERBS
    return _is_foreign(topic)


def _is_foreign(topic: str) -> bool:
    """A member of a `$share` group would take the daemon's requests."""
    return topic.partition("/")[0] != "sidecar" and not topic.startswith("$")
