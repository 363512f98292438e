"""Says in words which habits two accounts share."""

from collections.abc import Sequence

import numpy as np

from sidecar.analysis.identity.gallery import Evidence, pooled
from sidecar.analysis.identity.habits import group_of
from sidecar.analysis.identity.metric import Metric
from sidecar.analysis.identity.profiles import Sketch, code_of

# Groups that only repeat another's things are left out.
_PHRASES = {
    "weapon": "{often} fights with {thing}",
    "means": "{often} lands {thing} blows",
    "hits": "{often} hits the {thing}",
    "wounds": "is {often} hit in the {thing}",
    "damage": "{often} deals about {thing} damage a hit",
    "killed_by": "is {often} killed with {thing}",
    "death": "{often} dies by {thing}",
    "blow_gap": "{often} strikes again after about {thing} s",
    "follow_up": "{often} follows a blow with: {thing}",
    "return_to_fight": "is {often} back in a fight about {thing} s after dying",
    "rate": "has {many} {thing} a minute",
    "item": "{often} picks up {thing}",
    "first_item": "{often} goes for {thing} first",
    "item_order": "{often} picks up {thing}",
    "pickup_gap": "{often} takes about {thing} s between pickups",
    "pickup_after_death": "{often} picks something up about {thing} s after dying",
    "pickup_after_kill": "{often} picks something up about {thing} s after a kill",
    "push": "{often} moves {thing}",
    "turn_step": "{often} turns in steps of about {thing} degrees",
    "turn_change": "{often} makes a turn that {thing}",
    "key_hold": "{often} keeps {thing}",
    "key_order": "{often} changes from {thing}",
    "input": "is {high} on the input measure '{thing}'",
}
_MORE = {"often": "often", "many": "many", "high": "high"}
_LESS = {"often": "seldom", "many": "few", "high": "low"}


def shared_habits(
    metric: Metric, names: Sequence[str], account: Evidence, known: Sketch | None
) -> list[tuple[float, str]]:
    """Of each group, the habit in which both stand out most the same way, with how far they do."""
    ours, theirs = pooled(metric, [account, (known, None)])[0] / metric.spread
    agreement = np.where(ours * theirs > 0, np.minimum(np.abs(ours), np.abs(theirs)), 0.0)
    name_of = {code_of(name): name for name in names if group_of(name) in _PHRASES}
    best: dict[str, tuple[float, str]] = {}
    for at in np.argsort(-agreement, kind="stable"):
        name = name_of.get(int(metric.codes[at]))
        if name and agreement[at] > 0:
            group, _, thing = name.partition(":")
            words = _MORE if ours[at] > 0 else _LESS
            phrase = _PHRASES[group].format(thing=thing.replace("_", " "), **words)
            best.setdefault(group, (float(agreement[at]), phrase))
    return list(best.values())
