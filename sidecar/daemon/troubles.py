"""What keeps a server from working, when to try it again, and what the admin is told."""

from dataclasses import dataclass

import structlog

from sidecar.bus.outages import STATE, Outages
from sidecar.errors import SidecarError
from sidecar.store import StoreUnavailable

FIRST_RETRY_S = 0.1
LONGEST_RETRY_S = 2.0
STEADY_S = 2.0
"""A trouble is over after this long without it: on a full disk, a small write succeeds now and then."""


@dataclass(slots=True)
class _Trouble:
    outage: str
    cause: str = ""
    pause_s: float = FIRST_RETRY_S
    retry_at: float = 0.0
    working_since: float | None = None


class Troubles:
    def __init__(self, outages: Outages) -> None:
        self._outages = outages
        self._by_server: dict[str, _Trouble] = {}

    def causes(self) -> dict[str, str]:
        return {server: each.cause for server, each in self._by_server.items() if each.working_since is None}

    def is_resting(self, server: str, now: float) -> bool:
        return server in self._by_server and now < self._by_server[server].retry_at

    def failed(self, server: str, error: Exception, now: float) -> None:
        foreseen = isinstance(error, SidecarError)
        cause = str(error) if foreseen else f"a fault in game-sidecar ({type(error).__name__})"
        outage = STATE if isinstance(error, StoreUnavailable) else cause
        trouble = self._by_server.setdefault(server, _Trouble(outage))
        if trouble.outage != outage:
            self._outages.leave(trouble.outage, server)
        trouble.outage, trouble.cause, trouble.working_since = outage, cause, None
        trouble.retry_at, trouble.pause_s = now + trouble.pause_s, min(2 * trouble.pause_s, LONGEST_RETRY_S)
        if self._outages.join(outage, server):
            details = _whose(outage, server) | ({} if foreseen else {"exc_info": error})
            structlog.get_logger().error(f"{cause}; will keep trying", **details)

    def worked(self, server: str, now: float) -> None:
        if (trouble := self._by_server.get(server)) is None:
            return
        if trouble.working_since is None:
            trouble.working_since = now
        elif now - trouble.working_since >= STEADY_S:
            del self._by_server[server]
            if self._outages.leave(trouble.outage, server):
                structlog.get_logger().info("working again", **_whose(trouble.outage, server))


def _whose(outage: str, server: str) -> dict[str, object]:
    return {} if outage == STATE else {"server": server}
