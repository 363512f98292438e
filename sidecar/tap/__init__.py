"""The tap: a proxy game module that makes a Quake-engine server write the native log."""

from sidecar.tap.install import LOG_NAME, build, find_home, find_module, install, remove

__all__ = ["LOG_NAME", "build", "find_home", "find_module", "install", "remove"]
