"""`sidecar run` and `sidecar notify-test`, as processes."""

import socket

from sidecar.pipeline import AGGREGATES
from sidecar.store import Store
from tests.notify.mock_hook import TOKEN, MockHook
from tests.support.command import native, running, sidecar
from tests.support.invented import NAMES, free_for_all
from tests.support.waiting import wait_until

HOSTILE = ("@everyone ```**x** <t:1:R>", "[a](https://example.org)\u202e :eyes:")


def pact(names, first_seed):
    seeds = range(first_seed, first_seed + 2)
    return native([event for seed in seeds for event in free_for_all(seed, names, seconds=200, pact=(0, 1))])


def stored_kinds(state):
    with Store(state, AGGREGATES) as store, store.admin() as admin:
        return [alert.kind for alert in admin.alerts()]


def test_a_live_pact_reaches_both_hooks_once_across_an_outage_and_a_restart(tmp_path, hook):
    log, output = tmp_path / "games.log", tmp_path / "output"
    log.write_bytes(pact([f"Old {name}" for name in NAMES], 10))
    command = ("run", log, "--state", tmp_path / "state", "--embedded-port", 0)
    with MockHook() as discord:
        env = {
            "SIDECAR_DISCORD__URL": discord.url,
            "SIDECAR_DISCORD__KINDS": "pact",
            "SIDECAR_WEBHOOK__URL": hook.url,
            "SIDECAR_WEBHOOK__KINDS": "pact",
            "SIDECAR_CONSOLE__ENABLED": "false",
            "SIDECAR_CONSOLE__URL": "https://example.org",
            "SIDECAR_LOG_LEVEL": "debug",
        }
        discord.status = 502
        with running(*command, output=output, env=env) as daemon:
            wait_until(lambda: "caught up" in output.read_text())
            assert "pact" in stored_kinds(tmp_path / "state")
            with log.open("ab") as file:
                file.write(pact([*HOSTILE, *NAMES[2:]], 0))
            wait_until(lambda: "alert sent" in output.read_text() and "502" in output.read_text())
        assert daemon.returncode == 0
        discord.status = 200
        with running(*command, output=output, env=env):
            wait_until(lambda: discord.taken)
    ((body,), (message,)) = hook.taken, discord.taken
    assert HOSTILE[0] in body["reason"]
    assert body["link"] == f"https://example.org/alerts/game/{body['alert']['case']}"
    (embed,) = message["embeds"]
    assert embed["fields"][-1]["value"] == f"<{body['link']}>"
    assert "@everyone" in embed["description"]
    assert (embed["description"].count("`"), embed["description"].count("\u202e")) == (6, 0)
    assert TOKEN not in output.read_text()
    assert "Traceback" not in output.read_text()


def test_the_trial_says_which_hook_works_and_why_not(hook):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{deaf.getsockname()[1]}/{TOKEN}"
        done = sidecar("notify-test", env={"SIDECAR_DISCORD__URL": hook.url, "SIDECAR_WEBHOOK__URL": dead})
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "discord: delivered\n", 1)
    assert "webhook.url did not take the test: it cannot be reached" in done.stderr
    assert TOKEN not in done.stderr
    assert hook.taken[0]["embeds"][0]["title"] == "Test notification"


def test_the_trial_says_how_to_set_a_hook():
    done = sidecar("notify-test")
    assert (done.returncode, "SIDECAR_DISCORD__URL" in done.stderr) == (2, True)
