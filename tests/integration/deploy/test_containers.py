"""The Dockerfile and the Kubernetes manifest name files, settings and flags that exist."""

import tomllib
from pathlib import Path

import pytest

from sidecar.cli.live import run
from sidecar.settings import local_folder, state_of
from sidecar.settings_loader import FIELDS, SECRET_FILES, load_settings
from tests.integration.deploy.parts import (
    COMPOSE,
    DEPLOY,
    GAME,
    SIDECAR,
    WORKLOAD,
    image_environment,
    instructions,
    moved,
    unit_words,
)
from tests.support import needs

DATABASE = "postgresql://postgres/sidecar"


def mounts(container):
    return {mount["name"]: Path(mount["mountPath"]) for mount in container["volumeMounts"]}


def test_the_image_is_given_all_that_the_wheel_needs_and_nothing_else():
    described = tomllib.loads((needs.CHECKOUT / "pyproject.toml").read_text())
    wheel = described["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {"pyproject.toml", "LICENSE", described["project"]["readme"]}
    needed |= set(wheel["packages"])
    copies = [text for word, text in instructions(DEPLOY / "Dockerfile") if word == "COPY"]
    copied = {source for text in copies if "--from" not in text for source in text.split()[:-1]}
    patterns = (needs.CHECKOUT / ".dockerignore").read_text().splitlines()
    assert "*" in patterns
    assert copied == needed == {line[1:] for line in patterns if line.startswith("!")}
    assert SIDECAR["image"] == f"game-sidecar:{described['project']['version']}"


def test_every_variable_is_a_setting():
    """One that resembles no setting would be ignored in silence."""
    names = {
        *image_environment(),
        *(variable["name"] for variable in SIDECAR["env"]),
        *(name for service in COMPOSE["services"].values() for name in service.get("environment", ())),
        *(word.partition("=")[0] for word in unit_words("#?Environment")),
    }
    settings = {f"SIDECAR_{'__'.join(key).upper()}" for key in (*FIELDS, *SECRET_FILES)}
    assert names - settings == {"GAME_LOG"}


@pytest.mark.parametrize("secret", [{}, {"state": DATABASE}])
def test_a_pod_keeps_its_name_and_journal_whichever_the_store(secret, tmp_path, monkeypatch):
    env = image_environment()
    for variable in SIDECAR["env"]:
        match variable:
            case {"value": value}:
                env[variable["name"]] = moved(value, {str(mounts(SIDECAR)["secrets"]): tmp_path})
            case {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}:
                env[variable["name"]] = "arena-0"
            case {"valueFrom": {"secretKeyRef": {"key": key, "optional": True}}} if key in secret:
                env[variable["name"]] = secret[key]
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    for name in ("admin_token", "broker_password"):
        (tmp_path / name).write_text(f"the-{name}")

    settings = load_settings(None, {})

    (claim,) = WORKLOAD["spec"]["volumeClaimTemplates"]
    kept = mounts(SIDECAR)[claim["metadata"]["name"]]
    assert (settings.server, local_folder(settings)) == ("arena-0", kept)
    assert str(state_of(settings)) == secret.get("state", str(kept))
    assert settings.broker_password.get_secret_value() == "the-broker_password"
    assert SIDECAR["ports"] == [{"name": "metrics", "containerPort": settings.metrics.port}]


def test_the_sidecar_follows_the_log_on_the_games_volume():
    verb, *arguments = SIDECAR["args"]
    (log,) = run.make_context(verb, arguments).params["logs"]
    assert (verb, log) == (run.name, COMPOSE["services"]["sidecar"]["command"][1])
    assert mounts(GAME)["game"] == mounts(SIDECAR)["game"] == Path(log).parents[1]
