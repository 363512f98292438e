"""Gets past a line or a match on which our own code fails, since it would fail again at every restart."""

from collections.abc import Iterator, Sequence

import structlog

from sidecar.dialects import Reader
from sidecar.events import Event, MatchEnd
from sidecar.pipeline import Pipeline, Step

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

    def steps(self, pipeline: Pipeline, events: Sequence[Event]) -> Iterator[Step]:
        """As `Pipeline.feed`, with an empty step now and then at which a turn can end."""
        origin, failed_at = pipeline.position, None
        while (done := pipeline.position - origin) < len(events):
            try:
                yield from pipeline.feed(events[done : done + SLICE_EVENTS])
            except Exception as error:
                if (
                    pipeline.position == failed_at
                ):  # a start that no match can be made from: it is passed over
                    yield pipeline.abandon()
                    yield from pipeline.feed([MatchEnd(None)])
                    continue
                failed_at = pipeline.position
                self.report("skipped a match", error)
                yield pipeline.abandon()
            yield Step()
