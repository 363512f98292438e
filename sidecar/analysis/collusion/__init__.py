"""Who is on whose side, and who spares whom."""

from sidecar.analysis.collusion.analysis import CollusionAnalysis

__all__ = ["CollusionAnalysis"]
