"""The files in deploy/, read as their tools read them, and moved from a container's paths into a folder."""

import json
import re
import shlex
import uuid

import yaml

from tests.support import needs

DEPLOY = needs.CHECKOUT / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose" / "compose.yaml").read_text())
WORKLOAD, _ = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
POD = WORKLOAD["spec"]["template"]["spec"]
(SIDECAR,), (GAME,) = POD["initContainers"], POD["containers"]


def instructions(dockerfile):
    """Each as (KEYWORD, text)."""
    lines = dockerfile.read_text().replace("\\\n", "").splitlines()
    return [tuple(line.split(None, 1)) for line in lines if line and not line.startswith("#")]


def exec_form(dockerfile, keyword):
    (text,) = [text for word, text in instructions(dockerfile) if word == keyword]
    return json.loads(text[text.index("[") :])


def image_environment():
    pairs = [text.split("=", 1) for word, text in instructions(DEPLOY / "Dockerfile") if word == "ENV"]
    return {name: value for name, value in pairs if name.startswith("SIDECAR_")}


def unit_values(key):
    return re.findall(rf"^{key}=(.*)", (DEPLOY / "game-sidecar.service").read_text(), re.MULTILINE)


def unit_words(key):
    return [word for value in unit_values(key) for word in shlex.split(value)]


def moved(text, places):
    """The text with each key of `places` replaced, in one pass."""
    keys = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    return re.sub(keys, lambda found: str(places[found[0]]), str(text))


def ask(client, verb, server="arena", **request):
    mine = uuid.uuid4().hex
    client.publish(f"sidecar/{server}/request/{verb}", request | {"transaction": mine})
    topic = f"sidecar/{server}/response/{verb}"
    return client.wait(topic, lambda body: body["transaction"] == mine)[0].payload
