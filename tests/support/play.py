"""Runs events through the real pipeline, in memory."""

from sidecar.pipeline import Pipeline
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache


def steps_of(events, knowledge=None, settings=None, **options):
    """Every step, each learned before the next. `options` go to the Pipeline."""
    knowledge = StateCache() if knowledge is None else knowledge
    pipeline = Pipeline(settings or AnalysisSettings(), knowledge, **options)
    return learn_from(pipeline, pipeline.feed(events)) + learn_from(pipeline, pipeline.finish())


def learn_from(pipeline, steps):
    taken = []
    for step in steps:
        pipeline.context.knowledge.learn(step.record, step.cases)
        taken.append(step)
    return taken


def messages_of(events, kind, knowledge=None, settings=None, **options):
    """The messages of one class, such as `Alert`, in the order published."""
    steps = steps_of(events, knowledge, settings, **options)
    return [p.message for step in steps for p in step.publications if isinstance(p.message, kind)]
