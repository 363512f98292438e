"""Who an account plays like, and whether it is anyone known at all."""

from sidecar.analysis.identity.analysis import IdentityAnalysis

__all__ = ["IdentityAnalysis"]
