"""A new game is one file, here toy_game.py, and one line in `PARSERS`."""

import json

import pytest
from click.testing import CliRunner

from sidecar.cli import sidecar
from sidecar.events import Kill
from sidecar.parsers import Reader, game_named, known_formats, reader
from tests.parsers.toy_game import Snowball

OPENING = [b"0 start pond", b"1 join 0 Ann", b"2 join 1 Bo"]
FIGHTS = [b"%d out %d %d ball" % (10 * n, n % 3 == 0, n % 3 != 0) for n in range(1, 13)]


@pytest.fixture(autouse=True)
def _added(monkeypatch):
    monkeypatch.setattr(reader, "PARSERS", [*reader.PARSERS, Snowball])
    monkeypatch.setattr("sidecar.cli.options.configure_logging", lambda level: None)


@pytest.fixture
def log(tmp_path):
    (path := tmp_path / "snow.log").write_bytes(b"\n".join([*OPENING, *FIGHTS, b"130 end\n"]))
    return str(path)


def test_its_players_are_rated(log):
    output = CliRunner().invoke(sidecar, ["replay", "--json", log], catch_exceptions=False).stdout
    messages = [json.loads(line) for line in output.splitlines()]
    assert {m["payload"]["game"] for m in messages if m["topic"].endswith("/match")} == {"snowball"}
    rated = {m["payload"]["player"]["name"] for m in messages if "/skill/" in m["topic"] and m["payload"]}
    assert rated == {"Ann", "Bo"}


def test_doctor_gives_its_title_and_advice(log, tmp_path):
    said = CliRunner().invoke(sidecar, ["doctor", log, "--embedded-port=0", f"--state={tmp_path}"]).stdout
    assert "game snowball (Snowball Fight)" in said
    assert "`log_hits on` logs every hit" in said
    assert "Snowball Fight" in known_formats()


def test_its_units_and_blast_weapons_are_found_by_its_name():
    assert game_named("snowball").units_per_metre == 1
    assert game_named("snowball").is_blast("avalanche")
    assert not game_named("cod2").is_blast("avalanche")


def test_it_carries_on_after_a_restart():
    (first := Reader()).feed(OPENING)
    assert Reader(first.state()).feed(FIGHTS[:1]) == [Kill(10, 1, 0, "ball")]
