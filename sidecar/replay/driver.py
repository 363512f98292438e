"""Feeds finished logs to a pipeline, and what it learns back to its knowledge."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sidecar.pipeline import Pipeline, Step
from sidecar.replay.reading import Reading, read_events
from sidecar.replay.refitting import refit_after

if TYPE_CHECKING:  # a run that keeps nothing should not pay for importing SQLAlchemy
    from sidecar.store import Store


def drive(
    logs: Sequence[Path],
    pipeline: Pipeline,
    store: "Store | None" = None,
    progress: Callable[[Reading], None] | None = None,
    *,
    refit: bool = False,
) -> Iterator[Step]:
    """Every step of the logs in order, each already learned, and committed if there is a store.

    With `refit`, the skill model is fitted again at the matches at which the daemon would.
    """
    context = pipeline.context
    for events in read_events(logs, progress):
        for step in pipeline.finish() if events is None else pipeline.feed(events):
            if store is None:
                context.knowledge.learn(step.record, step.cases)
            elif step.record or step.cases:
                store.commit(step, server=context.server, send=False)
                store.refresh(context.knowledge)
            if refit:
                refit_after(step, pipeline, store)
            yield step
