"""Wires sources, pipeline, store and bus into the running service."""

from sidecar.daemon.service import serve

__all__ = ["serve"]
