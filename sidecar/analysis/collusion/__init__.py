"""Pacts, feeding and betrayal: who spares, feeds or attacks someone whom they should not."""

from sidecar.analysis.collusion.analysis import CollusionAnalysis

__all__ = ["CollusionAnalysis"]
