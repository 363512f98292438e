"""Gives the skill model its refit between two matches, for the daemon and for a replay alike."""

from typing import TYPE_CHECKING

import structlog

from sidecar.analysis.skill.refit import refit
from sidecar.pipeline import Pipeline, Step

if TYPE_CHECKING:
    from sidecar.store import Store


def refit_after(step: Step, pipeline: Pipeline, store: "Store | None") -> None:
    """Call it once the step is learned, and before the next is made. Calling it twice does no harm."""
    context = pipeline.context
    state_cache, game = context.state_cache, context.game
    # A crash after a commit brings the match back as a repeat, with its refit still to do.
    if not (step.record or step.repeat) or "skill" not in context.settings.enabled:
        return
    if (found := refit(state_cache, game)) is None:
        return
    changes = [found.attempt, found.model] if found.model else [found.attempt]
    if store is None:
        state_cache.models.update((each.name, each.data) for each in changes)
    elif store.put_fitted(changes, state_cache):
        store.refresh(state_cache)
    else:  # it stays due, and the next match's end tries again
        return
    if found.verdict:
        event = (
            "refitted the skill model" if found.model else "a refit was no better, so the skill model stays"
        )
        log = structlog.get_logger()
        # An old log brings many refits, which would bury what was found in it.
        (log.info if context.live else log.debug)(
            event, game=game, matches=len(state_cache.learned), input=found.verdict
        )
