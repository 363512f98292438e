"""The `encoding` setting, from the environment to the names that each command prints."""

import pytest
from click.testing import CliRunner

from sidecar.cli import sidecar
from tests.parsers.scoreboard import ODD


@pytest.fixture
def output_of(tmp_path, monkeypatch):
    monkeypatch.setattr("sidecar.cli.options.configure_logging", lambda level: None)
    log = tmp_path / "games_mp.log"
    log.write_bytes((ODD / "cod-crlf.log").read_bytes().replace(b"Pelko", "ÄÖÜ_Max".encode("cp1252")))

    def output_of(*words, encoding=None):
        env = {"SIDECAR_ENCODING": encoding, "SIDECAR_EMBEDDED_PORT": "0", "SIDECAR_STATE": str(tmp_path)}
        return CliRunner().invoke(sidecar, [*words, str(log)], env=env, catch_exceptions=False).stdout

    return output_of


@pytest.mark.parametrize("words", [["convert"], ["replay", "--json"]])
def test_names_are_read_in_the_encoding_that_is_set(output_of, words):
    assert "ÄÖÜ_Max" in output_of(*words, encoding="cp1252")
    assert r"\\xc4\\xd6\\xdc_Max" in output_of(*words)


def test_doctor_says_when_to_set_it(output_of):
    assert "set `encoding`" in output_of("doctor")
    assert "set `encoding`" not in output_of("doctor", encoding="cp1252")
