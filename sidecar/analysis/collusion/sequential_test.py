"""Adds up, over matches, evidence that someone does a thing too often.

The sum is a Shiryaev-Roberts statistic: the likelihood ratio for "it began in that match", added up over
every match. Each match stakes 1 in all on its suspects, so in honest play, were the likelihoods exact, a sum
would reach `A` at most once in `A` matches, whatever the size of the lobbies.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp

from msgspec import Struct

from sidecar.alert_kinds import CountEvidence, MatchCounts
from sidecar.analysis.roster import Floats
from sidecar.records import MatchHeader

HALF_LIFE_S = 30 * 86_400.0
"""Of the sum's logarithm, so that strong evidence fades as surely as weak."""
MOST = 1e6
"""The cap on a sum, so that a few honest matches end a case."""
CASES_PER_MATCH = 0.005
"""How often a case is assumed to begin. It turns a sum into a chance, and has no say in who is accused."""
MATCHES_SHOWN = 16
TIMES_SHOWN = 5

SLACK = 25.0
"""The bound is loose: the likelihoods are cautious, and sums leap past a bar. Measured on honest play."""


class Excess(Struct, frozen=True, omit_defaults=True):
    """One suspect in one match. `log_factor` is a log likelihood ratio, and `stake` 1 over the suspects."""

    seen: int
    expected: float
    out_of: int
    """The giver's deaths, or the fights that a player began."""
    log_factor: float
    stake: float
    look_at: tuple[float, ...]
    returned: int = 0
    expected_returned: float = 0.0
    """For feeding, the kills that went the other way."""


class Shown(Struct, frozen=True, array_like=True):
    match: str
    map: str
    excess: Excess


class Suspicion(Struct, frozen=True):
    """`total` is as of `date`. `latest` is oldest first, and has every match since suspicion arose."""

    total: float
    date: float
    latest: tuple[Shown, ...]
    undated: bool = False


def fold(before: Suspicion | None, excess: Excess, header: MatchHeader) -> Suspicion:
    before = before or Suspicion(0.0, header.date, ())
    kept = 0.5 ** (max(header.date - before.date, 0.0) / HALF_LIFE_S)
    carried = excess.stake * ((1 + before.total / excess.stake) ** kept - 1)
    total = min((carried + excess.stake) * exp(excess.log_factor), MOST)
    earlier = before.latest if carried > excess.stake else ()
    latest = (*earlier, Shown(header.match, header.map, excess))[-MATCHES_SHOWN:]
    date, undated = header.advance(before.date, before.undated)
    return Suspicion(total, date, latest if total > excess.stake else (), undated)


def worth_keeping(before: Suspicion | None, log_factor: float) -> bool:
    """Nothing is stored of ordinary play by someone who is under no suspicion."""
    return log_factor > 0 or bool(before and before.latest)


def threshold(false_alerts_per_100_matches: float) -> float:
    return 100 / false_alerts_per_100_matches / SLACK


def spread(times: Floats) -> tuple[float, ...]:
    """A few of the times, from first to last."""
    shown = min(len(times), TIMES_SHOWN)
    step = (len(times) - 1) / max(shown - 1, 1)
    return tuple(times.take([round(nth * step) for nth in range(shown)]).round(1).tolist())


@dataclass(frozen=True, slots=True)
class ExcessEvidence:
    """A suspicion in the counts and phrases that an alert needs."""

    p: float
    seen: int
    expected: float
    out_of: int
    matches: Sequence[Shown]

    @classmethod
    def of(cls, suspicion: Suspicion) -> "ExcessEvidence":
        odds, each = suspicion.total * SLACK * CASES_PER_MATCH, [s.excess for s in suspicion.latest]
        seen, out_of = sum(e.seen for e in each), sum(e.out_of for e in each)
        return cls(odds / (1 + odds), seen, sum(e.expected for e in each), out_of, suspicion.latest)

    def when(self) -> str:
        return "this match" if len(self.matches) == 1 else f"{len(self.matches)} matches"

    def where_to_look(self) -> str:
        times = ", ".join(f"{int(t // 60)}:{int(t % 60):02}" for t in self.matches[-1].excess.look_at)
        return f" Look at {times}{'' if len(self.matches) == 1 else ' in the latest'}." if times else ""

    def evidence(self) -> CountEvidence:
        matches = [
            MatchCounts(
                match=shown.match,
                map=shown.map,
                expected=round(shown.excess.expected, 1),
                seen=shown.excess.seen,
                look_at=list(shown.excess.look_at),
            )
            for shown in self.matches
        ]
        return CountEvidence(expected=round(self.expected, 1), seen=self.seen, matches=matches)
