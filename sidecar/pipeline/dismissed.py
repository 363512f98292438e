"""Holds a dismissal to the people it was about, whichever of their accounts a finding names."""

from collections.abc import Iterable, Mapping

from sidecar.analysis.protocol import Finding
from sidecar.messages import SAME_PERSON_KINDS, Player
from sidecar.records import Case


def is_dismissed(finding: Finding, cases: Iterable[Case], merged: Mapping[str, str]) -> bool:
    def matter(kind: str, players: Iterable[Player]) -> tuple[str, list[str]]:
        people = [merged.get(player.id, player.id) for player in players]
        if kind in SAME_PERSON_KINDS:
            return "alias", sorted(people)
        return kind, sorted(people) if finding.group else people

    found = matter(finding.kind, finding.players)
    return any(
        case.alert.state == "dismissed" and matter(case.alert.kind, case.alert.players) == found
        for case in cases
    )
