"""Decides which learned match, if any, the one in the log is."""

from sidecar.fingerprints import SeenMatches

__all__ = ["SeenMatches"]
