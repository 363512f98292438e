"""The Compose file's broker, daemon and console, run as plain processes on loopback.

Commands, environments, secrets and mounted files are those in deploy/. Only paths and addresses move.
"""

import getpass
import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

from tests.integration.deploy.parts import COMPOSE, DEPLOY, image_environment, moved
from tests.support import needs
from tests.support.command import native, running
from tests.support.invented import free_for_all
from tests.support.mosquitto import Collector
from tests.support.waiting import wait_until


class Stack(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.ports = {port: needs.free_port() for port in ("1883", "8470", "9470")}
        self.log = folder / "game" / "baseoa" / "games.log"
        self.log.parent.mkdir(parents=True)
        shutil.copy(DEPLOY / "compose" / "make-secrets.sh", folder)
        subprocess.run(["sh", folder / "make-secrets.sh"], check=True)

    def secret(self, name):
        return (self.folder / COMPOSE["secrets"][name]["file"]).read_text().strip()

    def output(self, service):
        return (self.folder / service / "output").read_text()

    def client(self, account, topic="#", kind=Collector):
        password = self.secret(f"{account}_password")
        return self.enter_context(kind(self.ports["1883"], topic, username=account, password=password))

    def start_broker(self):
        places = self._places("broker")
        for mount in COMPOSE["services"]["broker"]["volumes"]:
            source, target, _ = mount.split(":")
            text = moved((DEPLOY / "compose" / source).read_text(), places)
            if target.endswith(".conf"):
                text += f"user {getpass.getuser()}\n"  # as root it would switch to one who cannot read here
            Path(moved(target, places)).write_text(text)
        folders = [str(Path(needs.program(name)).parent) for name in ("mosquitto", "mosquitto_passwd")]
        with (self.folder / "broker" / "output").open("wb") as output:
            broker = subprocess.Popen(
                [moved(word, places) for word in COMPOSE["services"]["broker"]["command"]],
                env={"PATH": os.pathsep.join([*folders, os.defpath])},
                stdout=output,
                stderr=output,
            )
        self.enter_context(broker)
        self.callback(broker.terminate)
        wait_until(lambda: broker.poll() is not None or " running" in self.output("broker"))
        assert broker.poll() is None, self.output("broker")

    def start(self, service):
        """Returns its environment."""
        places, described = self._places(service), COMPOSE["services"][service]
        env = {
            name: moved(value, places)
            for name, value in (image_environment() | described["environment"]).items()
        }
        command = [moved(word, places) for word in described["command"]]
        self.enter_context(running(*command, env=env, output=self.folder / service / "output"))
        return env

    def play(self, seen):
        """Six matches with a pact, and the start of a seventh."""
        seen.wait("sidecar/arena/health", timeout=90)  # it has looked, so what comes now is live
        matches = [free_for_all(seed, seconds=200, pact=(0, 1)) for seed in range(7)]
        self.log.write_bytes(native(event for match in matches for event in match).rpartition(b"{")[0])
        seen.wait("sidecar/arena/match", count=6, timeout=60)
        seen.wait("sidecar/arena/alerts/pact")
        for topic in ("identity/+", "teams", "skill/+"):
            seen.wait(f"sidecar/arena/{topic}")

    def _places(self, service):
        """A service is given only the secrets that it names."""
        root = self.folder / service
        (root / "secrets").mkdir(parents=True)
        for name in COMPOSE["services"][service]["secrets"]:
            shutil.copy(self.folder / COMPOSE["secrets"][name]["file"], root / "secrets" / name)
        return self.ports | {
            "0.0.0.0": "127.0.0.1",
            "@broker:": "@127.0.0.1:",
            "/run/secrets": root / "secrets",
            "/mosquitto/config": root,
            "/tmp": root,
            "/var/lib/game-sidecar": root / "state",
            "/game/": f"{self.folder}/game/",
        }
