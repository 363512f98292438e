"""Runs the pipeline over finished logs, for `replay`, `train` and `evaluate` alike."""

from sidecar.replay.driver import Reading, drive, read_events

__all__ = ["Reading", "drive", "read_events"]
