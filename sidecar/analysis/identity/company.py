"""The `company` view: whom someone sides with. Friends take the same side, and strangers do so by chance."""

from collections.abc import Sequence
from math import log

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from sidecar.analysis.identity.profiles import Floats
from sidecar.analysis.identity.visit_view import Term, VisitView, against_the_usual
from sidecar.analysis.identity.visits import Stack


class CompanyView(VisitView[Floats | None]):
    name = "company"

    def learn(self, stored: Stack) -> Floats | None:
        """Each account's ties to the others, as a row. One who has many friends is marked less by each."""
        if not stored.records["fresh"].any():
            return None
        evidence = self._evidence(stored, stored).tocoo()
        if not self._shows_friends(evidence.data[evidence.row < evidence.col]):
            return None
        ties = self._ties(evidence)
        np.fill_diagonal(ties, 0.0)
        ties /= np.sqrt(self.params.company_least_ties + np.einsum("ij,ij->i", ties, ties)[:, None])
        return ties

    def terms(self, probes: Stack, others: Stack) -> Sequence[Term]:
        if (ties := self.learned) is None:
            return ()
        params, prior, own = self.params, self.params.friend_share, probes.same(others)
        # A few matches make no friendship sure, and the root lets a mere hint of one count.
        hints = np.sqrt(self._ties(self._evidence(probes, others)) + prior) - np.sqrt(prior)
        hints[own] = 0.0
        # Friends come in groups, so each further one adds less.
        scores = params.company_slope * np.arcsinh(params.company_gain * hints @ ties.T)
        ratios = against_the_usual(scores, (~own & ties.any(axis=1)).astype(np.float64))
        return [Term(ratios, "sides with the same players", "sides with other players")]

    def _shows_friends(self, pairs: Floats) -> bool:
        """Whether a few friendships explain the sides better than none. Not so where teams are shuffled."""
        few = self.params.few_friends
        gain = np.logaddexp(log(1 - few), log(few) + pairs).sum()
        return bool(gain >= self.params.least_gain)

    def _ties(self, evidence: csr_array) -> Floats:
        """By how much the chance of each friendship exceeds the prior. Most pairs have never met."""
        prior, ties = self.params.friend_share, evidence.copy()
        ties.data = expit(ties.data + log(prior / (1 - prior))) - prior
        dense: Floats = ties.toarray()
        return dense

    def _evidence(self, these: Stack, others: Stack) -> csr_array:
        """The log likelihood ratio that each pair are friends, from the sides that they took."""
        loyalty, records = self.params.friend_loyalty, these.records
        fresh, share = records["fresh"].astype(np.float64), records["share"].astype(np.float64)
        apart = fresh * log(1 - loyalty)
        together = fresh * np.log1p(loyalty / (1 - loyalty) / np.where(share > 0, share, 1))
        sided = others.records["side"] > 0
        return these.shared(others, "match", apart, sided) + these.shared(others, "side", together, sided)
