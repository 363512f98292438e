"""How a server is doing, in words."""

from dataclasses import dataclass

from sidecar.console.web.gateway import Server

_NOTICEABLE_S = 3.0
_NOTICEABLE_BYTES = 256 * 1024


@dataclass(frozen=True, slots=True)
class Condition:
    """The lowest `rank` is listed first. `tone` is a badge's."""

    rank: int
    label: str
    tone: str
    detail: str = ""

    @property
    def needs_attention(self) -> bool:
        return self.tone == "bad"


def condition_of(server: Server, *, connected: bool) -> Condition:
    health = server.health
    if not connected:
        return Condition(3, "Unknown", "")
    if not server.online:
        return Condition(1, "Offline", "bad", "Its daemon has stopped, or has lost the broker.")
    if health and health.state == "trouble":
        cause = (health.trouble or "the log cannot be read").rstrip(".")
        return Condition(0, "Trouble", "bad", f"{cause[:1].upper()}{cause[1:]}.")
    if health and (health.behind_s >= _NOTICEABLE_S or health.behind_bytes >= _NOTICEABLE_BYTES):
        return Condition(2, "Catching up", "warn")
    return Condition(3, "Online", "good")
