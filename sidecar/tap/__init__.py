"""The tap: a proxy game module that makes a Quake-engine server write the native log."""

from sidecar.tap.compiler import build

__all__ = ["build"]
