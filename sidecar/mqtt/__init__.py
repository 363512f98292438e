"""MQTT: the daemon's sessions, requests, a subscriber, and the embedded broker."""

from sidecar.mqtt.address import Address
from sidecar.mqtt.embedded import embedded_broker
from sidecar.mqtt.publisher import Outbox
from sidecar.mqtt.requests import RequestDispatcher
from sidecar.mqtt.session import FleetSession, MqttSession
from sidecar.mqtt.subscriber import Connected, Delivery, Disconnected, Subscriber

__all__ = [
    "Address",
    "Connected",
    "Delivery",
    "Disconnected",
    "FleetSession",
    "MqttSession",
    "Outbox",
    "RequestDispatcher",
    "Subscriber",
    "embedded_broker",
]
