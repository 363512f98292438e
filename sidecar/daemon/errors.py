"""What keeps a server from working, when to try it again, and what the admin is told."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import structlog

from sidecar.errors import SidecarError
from sidecar.events import Event, MatchEnd
from sidecar.parsers import Reader
from sidecar.pipeline import Pipeline, Step
from sidecar.retry import STORE_OUTAGE, Outages
from sidecar.store import StoreUnavailable

SLICE_EVENTS = 256


class Faults:
    def __init__(self, server: str) -> None:
        self._server = server
        self._said: set[tuple[str, type]] = set()

    def report(self, consequence: str, error: Exception) -> None:
        """The traceback comes once for each kind of fault."""
        kind = consequence, type(error)
        structlog.get_logger().error(
            f"{consequence} because of a fault in game-sidecar; please report it",
            server=self._server,
            exc_info=error if kind not in self._said else None,
        )
        self._said.add(kind)

    def events_singly(self, reader: Reader, lines: list[bytes]) -> list[Event]:
        """For a batch that could not be read in one go."""
        events, consequence = [], "skipping lines"
        for line in lines:
            try:
                events += reader.feed([line])
            except Exception as error:
                reader.unknown += 1
                if (consequence, type(error)) not in self._said:
                    self.report(consequence, error)
        return events

    def steps(
        self, pipeline: Pipeline, events: Sequence[Event], *, backlog: bool, live: bool
    ) -> Iterator[Step]:
        """As `Pipeline.feed`, with an empty step now and then at which a turn can end."""
        origin, failed_at = pipeline.position, None
        while (done := pipeline.position - origin) < len(events):
            try:
                yield from pipeline.feed(events[done : done + SLICE_EVENTS], backlog=backlog, live=live)
            except Exception as error:
                if (
                    pipeline.position == failed_at
                ):  # a start that no match can be made from: it is passed over
                    yield pipeline.abandon()
                    yield from pipeline.feed([MatchEnd(None)], backlog=backlog, live=live)
                    continue
                failed_at = pipeline.position
                self.report("skipped a match", error)
                yield pipeline.abandon()
            yield Step()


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
        outage = STORE_OUTAGE if isinstance(error, StoreUnavailable) else cause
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
    return {} if outage == STORE_OUTAGE else {"server": server}
