"""Chooses the picture for an alert."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from markupsafe import Markup
from pydantic import ValidationError

from sidecar.console.web.pictures import counts, likeness, ratings
from sidecar.console.web.pictures.canvas import draw
from sidecar.messages import Alert

_PICTURES: dict[str, Callable[[Alert], Markup]] = {
    "pact": counts.expected_and_seen,
    "feeding": counts.expected_and_seen,
    "team-betrayal": counts.expected_and_seen,
    "alias": likeness.same_person,
    "watchlist": likeness.same_person,
    "account-sharing": likeness.changed_hands,
    "smurf": ratings.among_newcomers,
}
_FACTS_SHOWN = 12
_LONGEST_FACT = 80


def evidence(alert: Alert) -> Markup:
    """Anyone on the broker can publish an alert, so evidence of any shape gives something to show."""
    if alert.kind in _PICTURES and alert.players:
        with suppress(ValidationError):
            return _PICTURES[alert.kind](alert)
    facts = (
        (name[:_LONGEST_FACT].replace("_", " "), str(value)[:_LONGEST_FACT])
        for name, value in alert.evidence.items()
        if isinstance(value, str | float) or (isinstance(value, int) and abs(value) < 10**_LONGEST_FACT)
    )
    return draw("plain", facts=list(islice(facts, _FACTS_SHOWN)))
