"""MQTT: the daemon's links, requests, a subscriber, and the embedded broker."""

from sidecar.bus.address import Address
from sidecar.bus.embedded import embedded_broker
from sidecar.bus.fleet_link import FleetLink
from sidecar.bus.link import Link
from sidecar.bus.requests import Requests
from sidecar.bus.sender import Outbox
from sidecar.bus.subscriber import Connected, Delivery, Disconnected, Subscriber

__all__ = [
    "Address",
    "Connected",
    "Delivery",
    "Disconnected",
    "FleetLink",
    "Link",
    "Outbox",
    "Requests",
    "Subscriber",
    "embedded_broker",
]
