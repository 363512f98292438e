"""The example in deploy/ is one that Mosquitto accepts, and does what its comments say."""

import getpass
import re
import shutil
import subprocess

import paho.mqtt.client as paho
import pytest

from tests.support import needs
from tests.support.mosquitto import Collector
from tests.support.waiting import wait_until

pytestmark = pytest.mark.mosquitto

PLAYERS = 1500


def test_example_serves_every_retained_rating_on_loopback_and_lets_no_stranger_in(tmp_path):
    example = (needs.CHECKOUT / "deploy" / "mosquitto.conf").read_text()
    assert re.findall(r"^listener (.*)", example, re.MULTILINE) == ["1883 127.0.0.1"]
    port = needs.free_port()
    config = tmp_path / "mosquitto.conf"
    moved = example.replace("listener 1883", f"listener {port}").replace("/etc/mosquitto", str(tmp_path))
    config.write_text(f"{moved}user {getpass.getuser()}\n")
    shutil.copy(needs.CHECKOUT / "deploy" / "mosquitto.acl", tmp_path / "game-sidecar.acl")
    (passwords := tmp_path / "game-sidecar.passwords").touch(mode=0o600)
    for account in ("sidecar", "matchmaker"):
        subprocess.run([needs.program("mosquitto_passwd"), "-b", passwords, account, "x"], check=True)

    with subprocess.Popen([needs.program("mosquitto"), "-c", config]) as broker:
        try:
            with Collector(port, "unused", username="sidecar", password="x") as sender:
                for player in range(PLAYERS):
                    sent = sender.publish(f"sidecar/game/skill/{player}", {"rating": player}, retain=True)
                sent.wait_for_publish(20)
            with Collector(port, username="matchmaker", password="x") as late:
                ratings = late.wait("sidecar/game/skill/+", count=PLAYERS)
            stranger, answers = paho.Client(paho.CallbackAPIVersion.VERSION2), []
            stranger.on_connect = lambda _client, _data, _flags, reason, _properties: answers.append(reason)
            stranger.connect("127.0.0.1", port)
            wait_until(lambda: stranger.loop(0.05) or answers)
        finally:
            broker.terminate()

    assert answers == ["Not authorized"]
    assert {message.payload["rating"] for message in ratings} == set(range(PLAYERS))
