"""Runs the pipeline over finished logs, for `replay`, `train` and `evaluate` alike."""

from sidecar.replay.driver import drive, without_withdrawn
from sidecar.replay.expanding import expand_logs
from sidecar.replay.reading import Reading, read_events

__all__ = ["Reading", "drive", "expand_logs", "read_events", "without_withdrawn"]
