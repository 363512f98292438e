"""What a guest may do: a client of the embedded broker that has not shown the owner's token.

Under `sidecar/`, whatever is not listed here is the owner's. Other programs' topics are open.
"""

from collections.abc import Collection
from dataclasses import dataclass

OWNER = "admin"
_OPEN_CHANNELS = frozenset({"status", "health", "skill", "match"})
_WILDCARDS = frozenset({"+", "#"})


@dataclass(frozen=True, slots=True)
class GuestRules:
    open_requests: Collection[str]

    def may_read(self, topic: str) -> bool:
        match topic.split("/"):
            case ["sidecar", _, "response", name]:
                return name in self.open_requests
            case ["sidecar", _, channel, *_]:
                return channel in _OPEN_CHANNELS
        return _is_foreign(topic)

    def may_subscribe(self, topic_filter: str) -> bool:
        """Refuses a filter that could bring nothing, so that its client finds out."""
        match topic_filter.split("/"):
            case ["sidecar", "#"]:
                return True
            case ["sidecar", _, "response", wild] | ["sidecar", _, wild, *_] if wild in _WILDCARDS:
                return True
        return self.may_read(topic_filter)

    def may_publish(self, topic: str) -> bool:
        match topic.split("/"):
            case ["sidecar", _, "request", name]:
                return name in self.open_requests
        return _is_foreign(topic)


def _is_foreign(topic: str) -> bool:
    """Topics that start with `$` are the broker's own."""
    return topic.partition("/")[0] != "sidecar" and not topic.startswith("$")
