"""Feeds finished logs to a pipeline, and what it learns back to its state cache."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sidecar.events import Event
from sidecar.pipeline import Pipeline, Step
from sidecar.reconcile import reconcile
from sidecar.replay.reading import Reading, TornLine, read_events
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
    """Yields every step of the logs in order, each already learned, and committed if there is a store.

    With `refit`, the skill model is fitted again at the matches at which the daemon would.
    """
    return drive_events(
        read_events(logs, progress, encoding=pipeline.context.settings.encoding), pipeline, store, refit=refit
    )


def drive_events(
    batches: Iterable[list[Event] | None],
    pipeline: Pipeline,
    store: "Store | None" = None,
    *,
    refit: bool = False,
) -> Iterator[Step]:
    """Does what `drive` does, for the batches that `read_events` yields."""
    context = pipeline.context
    for events in batches:
        steps = pipeline.finish() if events is None else pipeline.feed(events, torn=type(events) is TornLine)
        for step in steps:
            if store is None:
                context.state_cache.learn(step.record, step.cases)
            elif step.is_lasting:
                stored, step.relearned = store.commit(
                    step, server=context.server, send=False, reconcile=reconcile
                )
                if not stored and step.record and step.record.fingerprint:
                    step = Step(boundary=step.boundary, repeat=True, relearned=step.relearned)
                store.refresh(context.state_cache)
            if refit:
                refit_after(step, pipeline, store)
            yield step


def without_withdrawn(steps: Iterable[Step]) -> Iterator[Step]:
    """Leaves a cut match out of a report if the next to be learned is a longer copy of it."""
    held: list[Step] = []
    for step in steps:
        if held and (cut := held[0].record) and cut.header.key in step.withdrawn:
            del held[0]
        if step.record or step.withdrawn:
            yield from held
            held = []
        if held or (step.record and step.record.fingerprint and step.record.fingerprint.cut):
            held.append(step)
        else:
            yield step
    yield from held
