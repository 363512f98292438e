"""Wires sources, pipeline, store and MQTT into the running service."""

from sidecar.daemon.service import serve

__all__ = ["serve"]
