"""Bytes to lines. A source never sleeps and starts no thread: its caller decides when to read."""

from sidecar.sources.batch import Batch, Source
from sidecar.sources.finished import read_finished
from sidecar.sources.folder import FolderFollower, is_folder_or_glob
from sidecar.sources.follower import FileFollower
from sidecar.sources.stdin import StdinSource

__all__ = [
    "Batch",
    "FileFollower",
    "FolderFollower",
    "Source",
    "StdinSource",
    "is_folder_or_glob",
    "read_finished",
]
