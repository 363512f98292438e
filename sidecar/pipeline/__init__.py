"""Events in, messages and records out. Synchronous, on the log's clock, and without I/O."""

from sidecar.pipeline.pipeline import AGGREGATES, KillTally, Pipeline
from sidecar.records import Boundary, Step

__all__ = ["AGGREGATES", "Boundary", "KillTally", "Pipeline", "Step"]
