"""Brings a step into line with what other processes wrote to the store while the pipeline was making it.

The store calls `reconcile` while it holds the writers' lock, so nothing can change between the check and the
write. It supplies the facts as `Conflicts`, and stores the messages that it gets back without reading them.
"""

from collections.abc import Iterable
from dataclasses import replace

from sidecar.analysis.skill import mode_kind
from sidecar.match.aggregates import ACCOUNTS
from sidecar.messages import Alert, Publication, Skill, to_publication
from sidecar.pipeline.estimates import settled_skill
from sidecar.privacy.redaction import redacted
from sidecar.records import Case, Step, skill_clearing
from sidecar.state import Conflicts, tombstone


def reconcile(step: Step, conflicts: Conflicts) -> Step:
    """Returns the step as the pipeline would have made it, had it known of the conflicts."""
    cases = {case.alert.case: _reconciled_case(case, conflicts) for case in step.cases}
    publications = (_reconciled_publication(each, cases, conflicts) for each in step.publications)
    return replace(
        step,
        cases=[case for case in cases.values() if case],
        publications=[each for each in publications if each],
        cases_before={
            case_id: case and _without_erased(case, conflicts) for case_id, case in step.cases_before.items()
        },
        restated=_ratings_without_withdrawn(conflicts),
    )


def _names_erased(players: Iterable[str], conflicts: Conflicts) -> bool:
    return not conflicts.erased.isdisjoint(map(tombstone, players))


def _without_erased(case: Case, conflicts: Conflicts) -> Case | None:
    if _names_erased(case.alert.mentions(), conflicts):
        return None
    return replace(case, alert=redacted(case.alert, lambda player: tombstone(player) in conflicts.erased))


def _reconciled_case(case: Case, conflicts: Conflicts) -> Case | None:
    """An erasure or an admin's decision always wins. Another daemon's revision is followed by the next."""
    ours = _without_erased(case, conflicts)
    if ours is None or ours.alert.case in conflicts.decided:
        return None
    if (theirs := conflicts.cases.get(ours.alert.case)) is None:
        return ours
    state = theirs.alert.state
    if state == "dismissed" or ours.alert.state == "retracted":  # it would take back another's finding
        return None
    if ours.alert.matches_since:  # it would put older evidence in place of theirs
        return None
    if ours.provisional_in and state != "retracted":  # in mid-match a case is only opened
        return None
    changes = {"revision": theirs.alert.revision + 1, "state": "open" if state == "retracted" else state}
    return replace(ours, alert=ours.alert.model_copy(update=changes))


def _reconciled_publication(
    publication: Publication, cases: dict[str, Case | None], conflicts: Conflicts
) -> Publication | None:
    said = publication.message
    if _names_erased(publication.mentions, conflicts):
        return None
    message: Alert | Skill
    if isinstance(said, Alert):
        case = cases[said.case] if said.case in cases else _reconciled_case(Case(said), conflicts)
        if case is None:
            return None
        message = case.alert
    elif isinstance(said, Skill) and said.player.id in conflicts.merged:
        return None
    elif isinstance(said, Skill) and publication.durable and said.player.id in conflicts.played_elsewhere:
        # The stored rating holds both matches.
        message = settled_skill(conflicts.states, said.player.id, said.game, said.mode_kind)
        message.player, message.match, message.t = said.player, said.match, said.t
        message.revision = max(message.revision, said.revision)
    else:
        return publication
    if message is said:
        return publication
    return to_publication(message, said.server, retain=publication.retain, durable=publication.durable)


def _ratings_without_withdrawn(conflicts: Conflicts) -> dict[str, list[Publication]]:
    """The longer copy may be read under another server's name, or turn out to be void, and not mend these."""
    restated: dict[str, list[Publication]] = {}
    for header, rated in conflicts.withdrawn:
        for player in rated:
            publication = skill_clearing(header.server, player)
            if conflicts.states.table(ACCOUNTS).get(player):
                skill = settled_skill(conflicts.states, player, header.game, mode_kind(header))
                publication = to_publication(skill, header.server, retain=True, durable=True)
            restated.setdefault(header.server, []).append(publication)
    return restated
