"""The example in deploy/ is one that Mosquitto accepts, and does what its comments say."""

import re
import subprocess

import pytest

from tests.support import needs
from tests.support.mosquitto import Collector

pytestmark = pytest.mark.mosquitto

PLAYERS = 1500


def test_example_serves_every_retained_rating_on_loopback(tmp_path):
    example = (needs.CHECKOUT / "deploy" / "mosquitto.conf").read_text()
    assert re.findall(r"^listener (.*)", example, re.MULTILINE) == ["1883 127.0.0.1"]
    port = needs.free_port()
    config = tmp_path / "mosquitto.conf"
    config.write_text(example.replace("listener 1883", f"listener {port}"))

    with subprocess.Popen([needs.program("mosquitto"), "-c", config]) as broker:
        try:
            with Collector(port, "unused") as sender:
                for player in range(PLAYERS):
                    sent = sender.publish(f"sidecar/game/skill/{player}", {"rating": player}, retain=True)
                sent.wait_for_publish(20)
            with Collector(port) as late:
                ratings = late.wait("sidecar/game/skill/+", count=PLAYERS)
        finally:
            broker.terminate()

    assert {message.payload["rating"] for message in ratings} == set(range(PLAYERS))
