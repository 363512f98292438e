"""Says in words which technique two accounts share. A phrase follows the word "Each"."""

from collections.abc import Iterable

import numpy as np

from sidecar.analysis.identity.gallery import Probe
from sidecar.analysis.identity.profiles import FeatureVector
from sidecar.analysis.identity.technique import TechniqueModel, technique_code
from sidecar.analysis.identity.wording import HabitComparison

_TELLING_LOG_ODDS = 0.3
_PHRASES = {
    "fire_hold": "often holds fire for {thing} seconds",
    "fire_pause": "often waits {thing} seconds after a {setting}",
    "choice": "often chooses {thing} when it is {setting}",
    "shake": "often shakes {thing} degrees with {setting}",
    "stance": "often fights {thing}",
    "footwork": "often {thing}",
}


def shared_technique(
    model: TechniqueModel | None, names: Iterable[str], account: Probe, known: FeatureVector | None
) -> list[HabitComparison]:
    """Of each kind, the habit that adds most to the odds, among those that both have more than is usual."""
    if model is None:
        return []
    past, latest, theirs = model.counts([*account, known])
    ours = past + latest
    added = (model.tempered(ours[None]) * model.scores(theirs[None]))[0]
    new, old = (
        each / np.maximum(np.bincount(model.group, each), 1e-9)[model.group] for each in (ours, theirs)
    )
    marked = np.flatnonzero((added > 0) & (np.minimum(new, old) > model.usual))
    name_of = {technique_code(name): name for name in names if name.split(":")[0].split("/")[0] in _PHRASES}
    best: dict[str, HabitComparison] = {}
    for at in marked.tolist():
        if name := name_of.get(int(model.codes[at])):
            group, _, thing = name.replace("_", " ").partition(":")
            kind = name.partition(":")[0].partition("/")[0]
            phrase = _PHRASES[kind].format(thing=thing, setting=group.partition("/")[2])
            usual, strength = model.usual[at], float(added[at])
            numbers = (np.array([new[at], old[at], usual]) / np.sqrt(usual * (1 - usual))).round(2).tolist()
            habit = HabitComparison(strength >= _TELLING_LOG_ODDS, strength, phrase, phrase, *numbers)
            best[kind] = max(habit, best.get(kind, habit))
    return list(best.values())
