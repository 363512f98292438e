"""Chooses the picture for an alert."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice

from markupsafe import Markup
from pydantic import ValidationError

from sidecar.answers import Played
from sidecar.console.web.charts import counts, likeness, ratings
from sidecar.console.web.charts.canvas import draw
from sidecar.messages import Alert

_COUNTED = frozenset({"pact", "feeding", "team-betrayal"})
_PICTURES: dict[str, Callable[[Alert], Markup]] = {
    "alias": likeness.same_person,
    "watchlist": likeness.same_person,
    "account-sharing": likeness.changed_hands,
    "smurf": ratings.among_newcomers,
}
_FACTS_SHOWN = 12
_LONGEST_FACT = 80


def evidence(alert: Alert, played: Mapping[str, Played] | None = None) -> Markup:
    """Anyone on the broker can publish an alert, so evidence of any shape gives something to show.

    `played` has the matches that are on record, by id, for their times.
    """
    with suppress(ValidationError):
        if alert.players and alert.kind in _COUNTED:
            return counts.expected_and_seen(alert, played or {})
        if alert.players and alert.kind in _PICTURES:
            return _PICTURES[alert.kind](alert)
    facts = (
        (name[:_LONGEST_FACT].replace("_", " "), str(value)[:_LONGEST_FACT])
        for name, value in alert.evidence.items()
        if isinstance(value, str | float) or (isinstance(value, int) and abs(value) < 10**_LONGEST_FACT)
    )
    return draw("plain", facts=list(islice(facts, _FACTS_SHOWN)))
