"""The constants of the search for sides.

A *fitted* value was chosen on data, a *convention* is a choice that data does not settle, and a *limit*
bounds the work or marks where the method stops making sense.
"""

from msgspec import Struct

from sidecar.analysis.rates import RatePrior


class Structure(Struct, frozen=True):
    """One way in which sides can be hostile to each other."""

    rates: tuple[tuple[float, float, float], ...]
    """Equally likely rates of attacking one's own side, the side before, and any other but the next.

    The next side is attacked at a rate of 1.
    """
    stray_fire: float
    """The one rate that stands for every rate below 1 while searching."""
    starts: tuple[tuple[int, int], ...]
    """Each number of sides, and from how many starts it is searched."""
    prior_odds: float = 1.0


class TeamsParams(Struct, frozen=True):
    mutual: Structure = Structure(
        rates=((0.005, 1, 1), (0.02, 1, 1), (0.06, 1, 1), (0.18, 1, 1)),
        stray_fire=0.05,
        starts=((2, 24), (3, 6), (4, 6)),
    )
    """Fitted: every side fights every other, with some friendly fire."""
    ring: Structure = Structure(
        rates=((0.03, 0.03, 0.03), (0.1, 0.1, 0.1), (0.25, 0.25, 0.25), (0.03, 0.5, 0.03), (0.15, 0.5, 0.15)),
        stray_fire=0.15,
        starts=((3, 6), (4, 18)),
        prior_odds=0.1,
    )
    """Fitted on bots: each side hunts the next, as in Paranoia, and may return the fire of the one before."""
    sides_prior: tuple[tuple[int, float], ...] = ((2, 0.45), (3, 0.025), (4, 0.025))
    """Convention: the chance of each number of sides before any fight. The rest is a free-for-all's."""
    balance: float = 12.0
    """Fitted: each pair on one side lowers the log prior by this over the number of players."""
    rate_prior: RatePrior = RatePrior(1.0, 1.0)
    """Convention: one imagined engagement for each player keeps a short record from ruling."""
    pair_shape: float = 8.0
    """Fitted: some pairs just meet more, so a pair never counts for more than about this many engagements."""
    min_lopsidedness: float = 1.3
    """Limit: rings are sought only if attacks run one way this much more than strength and chance explain."""
    min_players: int = 4
    """Limit: three players who form sides are a pair and a loner, which is a matter for pacts."""
    hidden_confidence: float = 0.19
    """Fitted by `tools.measure.thresholds`: above it, a free-for-all may have hidden teams."""
    hidden_ring_confidence: float = 0.85
    """Convention: the same for a ring, within whose sides no peace can be checked."""
    hidden_friendly_fire: float = 1 / 3
    """Convention: each hidden team must fight itself at less than this share of the rate across teams."""
    switch_log_odds: float = 14.0
    """Convention: a change of sides takes about five engagements with former team-mates and none with new."""
