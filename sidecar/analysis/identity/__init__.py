"""Who an account plays like, whether it is anyone known at all, and whether its owner is playing it."""

from sidecar.analysis.identity.analysis import IdentityAnalysis, standing_out
from sidecar.analysis.identity.resemblance import Resemblance, resemblances

__all__ = ["IdentityAnalysis", "Resemblance", "resemblances", "standing_out"]
