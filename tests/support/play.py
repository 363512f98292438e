"""Runs events through the real pipeline, in memory."""

from sidecar.pipeline import Pipeline
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache


def steps_of(events, state_cache=None, settings=None, **options):
    """Every step, each learned before the next. `options` go to the Pipeline."""
    state_cache = StateCache() if state_cache is None else state_cache
    pipeline = Pipeline(settings or AnalysisSettings(), state_cache, **options)
    return learn_from(pipeline, pipeline.feed(events)) + learn_from(pipeline, pipeline.finish())


def learn_from(pipeline, steps):
    taken = []
    for step in steps:
        pipeline.context.state_cache.learn(step.record, step.cases)
        taken.append(step)
    return taken


def messages_of(events, kind, state_cache=None, settings=None, **options):
    """The messages of one class, such as `Alert`, in the order published."""
    steps = steps_of(events, state_cache, settings, **options)
    return [p.message for step in steps for p in step.publications if isinstance(p.message, kind)]
