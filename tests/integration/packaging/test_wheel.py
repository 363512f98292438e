"""The wheel works away from the checkout, with nothing installed but what it declares."""

import json
import lzma
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from sidecar.demo.recording import NEW_NAME, NEWCOMER, OLD_NAME
from tests.support import needs
from tests.support.mosquitto import Collector
from tests.support.needs import BOT_GAMES
from tests.support.openarena import Bot, Match, playing

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(600)]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The `bin` folder of a new environment. This fetches the dependencies, as a user's pip would."""
    folder = tmp_path_factory.mktemp("installed")
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    run(*pip, "wheel", "--no-deps", "--wheel-dir", folder, needs.CHECKOUT)
    [wheel] = folder.glob("*.whl")
    venv.create(folder / "venv", symlinks=True)
    run(*pip, "--python", folder / "venv/bin/python", "install", "--no-compile", wheel, cwd=folder)
    return folder / "venv/bin"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("SIDECAR_ANALYSIS__INCLUDE_BOTS", "true")
    (tmp_path / "games.log").write_bytes(lzma.decompress(BOT_GAMES.read_bytes()))


def test_every_model_is_found_inside_the_installation(installed):
    where = "from sidecar.analysis.shipped import MODELS; print(MODELS, end='')"
    packaged = Path(run(installed / "python", "-c", where))

    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*.*")}

    assert packaged.resolve().is_relative_to(installed.parent.resolve())
    assert contents(packaged) == contents(needs.CHECKOUT / "sidecar/models") != {}


def test_demo(installed):
    shown = run(installed / "sidecar", "demo", "--speed", 1000)
    for found in (f"alias alert: {NEW_NAME} is {OLD_NAME}", "found  pact alert: ", f"{NEWCOMER} is rated"):
        assert found in shown


def test_replay_into_a_new_database(installed, tmp_path):
    printed = run(installed / "sidecar", "replay", "games.log", "--json", "--state", "state")
    channels = [json.loads(line)["topic"].split("/")[2] for line in printed.splitlines()]
    assert set(channels) >= {"identity", "teams", "skill"}
    assert channels.count("match") == (tmp_path / "games.log").read_bytes().count(b" InitGame: ")
    assert (tmp_path / "state" / "sidecar.db").is_file()


def test_every_template_and_style_is_installed_and_makes_a_report(installed, tmp_path):
    def assets(web):
        folders = (web / "templates", web / "static")
        return {path.relative_to(web) for folder in folders for path in folder.rglob("[!.]*.*")}

    [packaged] = installed.parent.glob("lib/*/site-packages/sidecar/console/web")
    assert assets(packaged) == assets(needs.CHECKOUT / "sidecar/console/web") != set()
    run(installed / "sidecar", "replay", "games.log", "--html", "report.html")
    assert ">Sarge</bdi>" in (tmp_path / "report.html").read_text()


def test_run(installed):
    port = needs.free_port()
    command = [installed / "sidecar", "run", "games.log", "--state", "state", "--embedded-port", str(port)]
    with subprocess.Popen(command) as daemon:
        try:
            with Collector(port) as seen:
                seen.wait(
                    "sidecar/game/skill/+", lambda skill: skill["player"]["name"] == "Sarge", timeout=60
                )
            daemon.terminate()
            assert daemon.wait(20) == 0
        finally:
            daemon.kill()


@pytest.mark.arena
def test_the_tap_is_built_from_the_installed_source_and_logs_a_match(installed, tmp_path):
    needs.program("cc")
    needs.program("openarena-server")
    said = run(installed / "sidecar", "tap", "install", "--home", tmp_path)
    match = Match("oa_dm1", [Bot("Sarge"), Bot("Grunt"), Bot("Major")], frag_limit=2)
    with playing(tmp_path, [match], fast=True, cvars={"vm_game": 0, "sidecar_wait": 1}) as arena:
        arena.finish()
    assert b'"type":"kill"' in Path(said.split()[-1]).read_bytes()
    run(installed / "sidecar", "tap", "remove", "--home", tmp_path)
    assert not list(tmp_path.glob("baseoa/*.so"))
