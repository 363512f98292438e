"""What the pipeline hands back."""

from sidecar.records import Boundary, Step

__all__ = ["Boundary", "Step"]
