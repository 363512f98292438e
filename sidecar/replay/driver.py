"""Feeds finished logs to a pipeline, and what it learns back to its knowledge."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sidecar.dialects import Reader
from sidecar.errors import SidecarError
from sidecar.events import Event
from sidecar.pipeline import Pipeline, Step
from sidecar.sources import read_finished

if TYPE_CHECKING:  # a run that keeps nothing should not pay for importing SQLAlchemy
    from sidecar.store import Store

KNOWN_DIALECTS = "Quake III, OpenArena, Urban Terror, Call of Duty and the native JSON Lines log"


@dataclass(frozen=True, slots=True)
class Reading:
    """How far one log has been read."""

    path: Path
    reader: Reader
    done: int
    total: int


def read_events(path: Path, progress: Callable[[Reading], None] | None = None) -> Iterator[list[Event]]:
    reader = Reader()
    for batch in read_finished(path):
        yield reader.feed(batch.lines)
        if progress:
            progress(Reading(path, reader, batch.done, batch.total))
    if reader.dialect is None and reader.unknown:
        raise SidecarError(f"{path} is in no known dialect; those known are {KNOWN_DIALECTS}")


def drive(
    logs: Sequence[Path],
    pipeline: Pipeline,
    store: "Store | None" = None,
    progress: Callable[[Reading], None] | None = None,
) -> Iterator[Step]:
    """Every step of the logs in order, each already learned, and committed if there is a store."""
    context = pipeline.context
    for step in _steps(logs, pipeline, progress):
        if store is None:
            context.knowledge.learn(step.record, step.cases)
        elif step.record or step.cases:
            store.commit(step, server=context.server, send=False)
            store.refresh(context.knowledge)
        yield step


def _steps(
    logs: Sequence[Path], pipeline: Pipeline, progress: Callable[[Reading], None] | None
) -> Iterator[Step]:
    for path in logs:
        for events in read_events(path, progress):
            yield from pipeline.feed(events)
        yield from pipeline.finish()
