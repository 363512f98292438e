import traceback

import pytest

from sidecar.errors import SidecarError
from sidecar.settings import Settings
from sidecar.settings_loader import load_settings

DISCORD = "https://discord.com/api/webhooks/12/hunter2"


@pytest.mark.parametrize(
    ("key", "url"),
    [
        ("discord", DISCORD),
        ("discord", f" {DISCORD}?thread_id=3\n"),
        ("discord", "https://ptb.discord.com/api/v10/webhooks/12/a-b_c"),
        ("webhook", "http://user:hunter2@[::1]:8000/in?key=1"),
    ],
)
def test_urls_are_taken_as_people_paste_them(key, url):
    settings = load_settings(None, {f"{key}.url": url})
    assert getattr(settings, key).url.get_secret_value() == url.strip()
    assert "hunter2" not in repr(settings)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("discord.url", DISCORD.removeprefix("https://"), "must start with"),
        ("discord.url", DISCORD.replace("https", "http"), "expose its token"),
        ("discord.url", "https://discord.com/channels/1/hunter2", "not the URL of a webhook"),
        ("discord.url", f"{DISCORD}/slack", "not the URL of a webhook"),
        ("webhook.url", DISCORD, "set it as discord.url"),
        ("webhook.url", "https:///hunter2", "no host"),
        ("webhook.url", "https://a..b/hunter2", "malformed"),
        ("webhook.url", "https://a:hunter2", "malformed"),
        ("webhook.url", "https://a/hunter2 b", "a space"),
        ("webhook.min_p", 90, "from 0 to 1"),
        ("webhook.kinds", ["pacts"], "any of pact, feeding"),
        ("console.url", "https://a/hunter2", "with no path"),
        ("discord.urll", DISCORD, "did you mean SIDECAR_DISCORD__URL"),
        ("dicsord.url", DISCORD, "did you mean SIDECAR_DISCORD__URL"),
        ("discord_url", DISCORD, "did you mean SIDECAR_DISCORD__URL"),
        ("webhook.minp", 1, "did you mean SIDECAR_WEBHOOK__MIN_P"),
    ],
)
def test_a_mistake_is_named_and_the_url_is_not(monkeypatch, key, value, cause):
    variable = "SIDECAR_" + key.replace(".", "__").upper()
    monkeypatch.setenv(variable, str(value).replace("'", '"'))
    with pytest.raises(SidecarError, match=cause) as caught:
        load_settings(None, {})
    assert str(caught.value).startswith(variable)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value.with_traceback(None)))


def test_the_addresses_of_other_software_are_left_alone(monkeypatch):
    for name, value in {"HOST": "a", "URL": "b", "PORT": "1", "CONSOLE_PORT": "tcp://127.0.0.1:1"}.items():
        monkeypatch.setenv(f"SIDECAR_{name}", value)
    assert load_settings(None, {}) == Settings()
