"""Who an account plays like, whether it is anyone known at all, and whether its owner is playing it."""

from sidecar.analysis.identity.analysis import IdentityAnalysis, standing_out

__all__ = ["IdentityAnalysis", "standing_out"]
