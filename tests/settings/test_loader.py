import traceback
from pathlib import Path

import pytest

from sidecar.errors import SidecarError
from sidecar.settings import Settings, default_state_dir
from sidecar.settings_loader import load_settings


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(toml=None, flags=None, **environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        config = tmp_path / "sidecar.toml"
        if toml is not None:
            config.write_text(toml, encoding="utf-8")
        return load_settings(None if toml is None else config, flags or {})

    return load


def mistake(load, *arguments, **keywords):
    with pytest.raises(SidecarError) as caught:
        load(*arguments, **keywords)
    assert "\n" not in str(caught.value)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value.with_traceback(None)))
    return str(caught.value)


def test_nothing_set_gives_the_defaults(load):
    assert load() == Settings()


def test_flags_over_environment_over_file_key_by_key(load):
    settings = load(
        'server = "file"\nembedded_port = 1\nlog_level = "error"\n[analysis]\nwindow_s = 60\nperiod_s = 2',
        {"server": "flag", "embedded_port": None, "analysis": {"include_bots": True, "period_s": None}},
        SIDECAR_SERVER="environment",
        SIDECAR_EMBEDDED_PORT="2",
        SIDECAR_ANALYSIS__PERIOD_S="3",
    )
    assert settings == Settings(
        server="flag",
        embedded_port=2,
        log_level="error",
        analysis={"window_s": 60, "period_s": 3, "include_bots": True},
    )


@pytest.mark.parametrize("name", ["analysis.period_s", "analysis__period_s"])
def test_flags_can_name_a_section(load, name):
    assert load(flags={name: 4}).analysis.period_s == 4


@pytest.mark.parametrize("value", ['["skill", "identity"]', "skill,identity", " Skill , identity,"])
def test_lists_in_the_environment(load, value):
    assert load(SIDECAR_ANALYSIS__ENABLED=value).analysis.enabled == ("skill", "identity")


def test_the_environment_names_the_file_unless_the_flag_does(load, tmp_path):
    (tmp_path / "other.toml").write_text('server = "other"')
    assert load(SIDECAR_CONFIG=str(tmp_path / "other.toml")).server == "other"
    assert load('server = "flag"').server == "flag"
    assert "SIDECAR_CONFIG names this file" in mistake(load, SIDECAR_CONFIG=str(tmp_path / "absent"))


def test_empty_and_foreign_variables_are_ignored(load):
    assert load(SIDECAR_SERVER="", SIDECAR_PORT="tcp://127.0.0.1:80", SIDECAR_SERVICE_HOST="x") == Settings()


def test_an_empty_token_is_no_token(load):
    assert load('admin_token = ""').admin_token is None


def test_paths_in_a_file_start_at_the_file(load, tmp_path):
    assert load('state = "here"').state == tmp_path / "here"
    assert load('state = "/var/lib/x"').state == Path("/var/lib/x")
    assert load('state = "~/x"').state == Path.home() / "x"
    assert load('state = "here"', SIDECAR_STATE="there").state == Path("there")


def test_the_encoding_reaches_whatever_reads_a_log(load):
    assert load(SIDECAR_ENCODING="Windows-1251").analysis.encoding == "cp1251"


def test_a_section_is_no_variable(load):
    assert "is a section" in mistake(load, SIDECAR_ANALYSIS="3")


def test_keys_in_any_case(load):
    settings = load('SERVER = "Main"\nLog-Level = "DEBUG"\n[Analysis]\nWindow_S = 60')
    assert settings == Settings(server="Main", log_level="debug", analysis={"window_s": 60})


@pytest.mark.parametrize(
    ("toml", "key", "fix"),
    [
        ('sever = "x"', "sever", "did you mean server?"),
        ('brokr = "mqtt://u:hunter2@h"', "brokr", "did you mean broker?"),
        ("window_s = 60", "window_s", "did you mean analysis.window_s?"),
        ("[analysis]\nwindow = 60", "analysis.window", "did you mean analysis.window_s?"),
        ('[analysis]\nserver = "x"', "analysis.server", "did you mean server?"),
        ("[analisys]\nperiod_s = 5", "analisys.period_s", "did you mean analysis.period_s?"),
        ('"zzz\\n\\u001bq" = 1', '"zzz\\n\\u001bq"', "the settings are server, state"),
        ("analysis = 3", "analysis", "is a section"),
        ('server = "a"\nServer = "b"', "server", "set twice"),
        ('server = "a/b"', "server", "up to 64 letters"),
        ('server = "mqtt://u:hunter2@h"', "server", "up to 64 letters"),
        ("embedded_port = 70000", "embedded_port", "cannot be 70000; use a whole number from 0 to 65535"),
        ("embedded_port = true", "embedded_port", "a whole number"),
        ('log_level = "loud"', "log_level", "one of debug, info, warning, error"),
        ('admin_token = ["hunter2"]', "admin_token", "text in quotes"),
        ('[broker]\npassword = "hunter2"', "broker", "text in quotes"),
        ('encoding = "utf-16"', "encoding", "such as cp1252"),
        ('encoding = "hex"', "encoding", "such as cp1252"),
        ('[analysis]\nencoding = "cp1252"', "analysis.encoding", "did you mean encoding?"),
        ("state = 3", "state", "a path"),
        ('state = "a\\u0000"', "state", "a path"),
        ('state = "C:\\temp\\new"', "state", "single quotes"),
        ("[analysis]\nwindow_s = nan", "analysis.window_s", "a number from 10 to 7200"),
        ('[analysis]\ninclude_bots = "some"', "analysis.include_bots", "true or false"),
        ('[analysis]\nallowed_pairs = ["Ada", "Bo"]', "analysis.allowed_pairs", 'such as [["Ada", "Bo"], '),
        ('[analysis]\nallowed_pairs = [["Ada"]]', "analysis.allowed_pairs", 'such as [["Ada", "Bo"], '),
        ('[analysis]\nallowed_pairs = [["A", "B", "C"]]', "analysis.allowed_pairs", "a list of pairs"),
        ('[analysis]\nallowed_pairs = "Ada, Bo"', "analysis.allowed_pairs", "a list of pairs"),
        ('[analysis]\nenabled = ["skil"]', "analysis.enabled", "'skil'; use a list of any of identity, coll"),
    ],
)
def test_a_mistake_in_the_file_names_key_place_and_fix(load, tmp_path, toml, key, fix):
    message = mistake(load, toml)
    assert message.startswith(f"{key} in {tmp_path / 'sidecar.toml'} ")
    assert fix in message


@pytest.mark.parametrize(
    ("name", "value", "fix"),
    [
        ("SIDECAR_ANALYSIS__PERIOD_S", "0", "from 1 to 7200"),
        ("SIDECAR_ANALYSIS_PERIOD_S", "5", "did you mean SIDECAR_ANALYSIS__PERIOD_S?"),
        ("SIDECAR_PERIOD_S", "5", "did you mean SIDECAR_ANALYSIS__PERIOD_S?"),
        ("SIDECAR_ADMIN_TOKN", "hunter2", "did you mean SIDECAR_ADMIN_TOKEN?"),
        ("SIDECAR_ANALYSIS__ENABLED", "[skill", "write a,b or"),
    ],
)
def test_a_mistake_in_the_environment(load, name, value, fix):
    message = mistake(load, "[analysis]\nperiod_s = 5", **{name: value})
    assert message.startswith(f"{name} in the environment ")
    assert fix in message


def test_a_mistake_in_a_flag(load):
    assert mistake(load, flags={"server": "a b"}).startswith("--server on the command line cannot be 'a b'")


@pytest.mark.parametrize(
    ("toml", "fix"),
    [
        ("\nadmin_token = hunter2", "straight quotes"),
        ('\nserver =\xa0"a"', "no-break spaces"),
        ('\nstate = "C:\\Users"', "single quotes"),
        ('server = "a"\nserver = "b"\n', "once"),
    ],
)
def test_broken_toml_names_the_line(load, toml, fix):
    message = mistake(load, toml)
    assert "line 2" in message
    assert fix in message


@pytest.mark.parametrize("url", ["mqtt://h", "mqtt://h:1884/", "mqtt://u:p%2Fq@h:1", "mqtt://[::1]:1883"])
def test_good_broker_urls(load, url):
    assert load(flags={"broker": url}).broker.get_secret_value() == url


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("u:hunter2@h:1883", "start with mqtt://"),
        ("wss://u:hunter2@h", "start with mqtt://"),
        ("mqtt://u:hunter2@", "empty host"),
        ("mqtt://u:hunter2", "port"),
        ("mqtt://u:hunter2@h:0", "port"),
        ("mqtt://u:hunter2@h:99999", "port"),
        ("mqtt://u:hunter2/x@h", "%2F"),
        ("mqtt://u:hunter2@[::1", "malformed"),
        ("mqtt://u:hunter2@h h", "space"),
    ],
)
def test_bad_broker_urls_are_never_quoted(load, url, cause):
    message = mistake(load, SIDECAR_BROKER=url)
    assert message.startswith("SIDECAR_BROKER in the environment")
    assert cause in message


def test_the_period_is_held_to_the_window_only_if_both_are_set(load):
    assert load("[analysis]\nperiod_s = 600").analysis.period_s == 600
    message = mistake(load, "[analysis]\nperiod_s = 600", SIDECAR_ANALYSIS__WINDOW_S="60")
    assert "(600) is longer than SIDECAR_ANALYSIS__WINDOW_S in the environment (60)" in message


def test_the_default_state_folder_is_the_users():
    assert default_state_dir().name == "game-sidecar"
    assert default_state_dir().is_absolute()
