"""The tap: a proxy game module that makes a Quake-engine server write the native log."""

from sidecar.tap.compiler import build
from sidecar.tap.finding import LOG_NAME, find_home, find_module
from sidecar.tap.placing import install, remove

__all__ = ["LOG_NAME", "build", "find_home", "find_module", "install", "remove"]
