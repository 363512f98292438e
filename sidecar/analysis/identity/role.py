"""The `role` view: which classes or roles someone takes, counted once for each match."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from sidecar.analysis.identity.choices import Choices
from sidecar.analysis.identity.profiles import Floats
from sidecar.analysis.identity.visit_view import Term, VisitView
from sidecar.analysis.identity.visits import Stack


class RoleView(VisitView[tuple[dict[str, int], Choices] | None]):
    name = "role"

    def learn(self, stored: Stack) -> tuple[dict[str, int], Choices] | None:
        takers = Counter(role for visits in stored.visits for role in visits.roles)
        columns = {role: at for at, (role, _) in enumerate(takers.most_common(self.params.roles_compared))}
        return (columns, Choices(_counts(stored, columns), self.params)) if columns else None

    def terms(self, probes: Stack, others: Stack) -> Sequence[Term]:
        if self.learned is None:
            return ()
        columns, choices = self.learned
        ratios = self.params.roles_weight * choices.score(_counts(probes, columns))
        return [Term(ratios, "picks the same roles", "picks other roles")]


def _counts(stack: Stack, columns: Mapping[str, int]) -> Floats:
    counts = np.zeros((len(stack.ids), len(columns)))
    for at, visits in enumerate(stack.visits):
        for role in visits.roles.keys() & columns.keys():
            counts[at, columns[role]] = visits.roles[role]
    return counts
