"""Bytes to lines. A source never sleeps and starts no thread: its caller decides when to read."""

from sidecar.sources.batch import Batch, Source
from sidecar.sources.finished import read_finished
from sidecar.sources.follower import FileFollower

__all__ = ["Batch", "FileFollower", "Source", "read_finished"]
