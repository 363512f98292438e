"""Events in, messages and records out. Synchronous, on the log's clock, and without I/O."""

from sidecar.pipeline.analyses import LEDGERS
from sidecar.pipeline.flow import Pipeline
from sidecar.pipeline.step import Boundary, Step
from sidecar.pipeline.tally import KillTally

__all__ = ["LEDGERS", "Boundary", "KillTally", "Pipeline", "Step"]
