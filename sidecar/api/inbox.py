"""The stored alerts as an admin sees them: one case for each person, with the bans and watches of today."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sidecar.api.naming import case_meant
from sidecar.linked_accounts import WHOLE, by_person, case_of, folded, marked
from sidecar.messages import Alert
from sidecar.state import StateCache
from sidecar.store.admin import AdminRepository


class Filed(NamedTuple):
    """What is shown, and the stored alerts that it stands for."""

    alert: Alert
    links: list[Alert]


def every_case(admin: AdminRepository, state_cache: StateCache, *, fold: bool = True) -> list[Filed]:
    """The last changed first, but plain duplicates that wait to be merged come after all others."""
    alerts = admin.alerts()
    groups = by_person(alerts, state_cache.merged) if fold else [[alert] for alert in alerts]
    cases = [_filed(links, state_cache) for links in groups]
    return sorted(cases, key=lambda each: each.alert.plain and each.alert.state == "open")


def cases_starting(admin: AdminRepository, state_cache: StateCache, given: str) -> list[Filed]:
    """A link that is asked for by its own id has the timeline of its case too."""
    own = list(admin.alerts(case=given))
    found = []
    for alert in own or admin.alerts(case=given.removeprefix(WHOLE)):
        whole = _filed(case_of(alert, admin.alerts(), state_cache.merged), state_cache)
        link = alert.model_copy(update={"timeline": whole.alert.timeline})
        found.append(_filed([link], state_cache) if own else whole)
    return found


def filed_as(admin: AdminRepository, state_cache: StateCache, given: str) -> Filed:
    """The one alert, or the one person's case, that an admin means."""
    alert = case_meant(admin, given)
    if alert.case.startswith(given):
        return Filed(alert, [alert])
    return _filed(case_of(alert, admin.alerts(), admin.merged()), state_cache)


def with_marks(alerts: Iterable[Alert], state_cache: StateCache) -> list[Alert]:
    return [marked(alert, state_cache.why_watched) for alert in alerts]


def accounts_in(links: Collection[Alert]) -> set[str]:
    return {player for link in links for player in link.mentions()}


def _filed(links: list[Alert], state_cache: StateCache) -> Filed:
    return Filed(marked(folded(links), state_cache.why_watched), links)
