"""Runs the pipeline over finished logs, for `replay`, `train` and `evaluate` alike."""

from sidecar.replay.driver import drive, without_withdrawn
from sidecar.replay.reading import Reading, expand_logs, read_events

__all__ = ["Reading", "drive", "expand_logs", "read_events", "without_withdrawn"]
