"""The Compose file's services and the broker's access list, on real Mosquitto."""

import re
import stat
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from queue import Queue

import paho.mqtt.client as paho
import pytest

from sidecar.ids import name_id
from tests.integration.deploy.parts import COMPOSE, DEPLOY, SIDECAR, ask, exec_form, moved
from tests.integration.deploy.stack import Stack
from tests.support import needs
from tests.support.waiting import wait_until

IDS = [name_id(name) for name in ("Marnix", "Oduya", "Pelko", "Rusvik")]
MATCHMAKING = {
    "skill": {"ids": IDS},
    "ratings": {},
    "balance": {"ids": IDS},
    "lobbies": {"ids": IDS, "size": 2},
    "difficulty": {"player": IDS[0]},
}
RESULTS = (
    "status",
    "health",
    "identity/x",
    "teams",
    f"skill/{IDS[0]}",
    "alerts/pact",
    "match",
    "response/skill",
)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("compose")) as stack:
        stack.start_broker()
        stack.console, stack.matchmaker, stack.daemon = map(
            stack.client, ("console", "matchmaker", "sidecar")
        )
        stack.environment = stack.start("sidecar")
        stack.start("console")
        stack.play(stack.console)
        yield stack
    for service in ("sidecar", "console"):
        assert "Traceback" not in stack.output(service)
        assert not [name for name in COMPOSE["secrets"] if stack.secret(name) in stack.output(service)]


def settle(stack, sender):
    """The broker keeps order, so all that was sent before has arrived or been dropped."""
    mine = ask(sender, "skill", ids=[])["transaction"]
    for client in (stack.console, stack.matchmaker):
        client.wait("sidecar/arena/response/skill", lambda body: body["transaction"] == mine)
    stack.daemon.wait("sidecar/arena/request/skill", lambda body: body["transaction"] == mine)


def get(port, path, headers=()):
    """The body, or None unless the status is 200."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        connection.request("GET", path, headers=dict(headers))
        response = connection.getresponse()
        return response.read().decode() if response.status == 200 else None


def kinds(client):
    """`skill` for any rating, and `response/skill` for that response."""
    below = (message.topic.split("/", 2)[2] for message in client.on())
    return {each if each.startswith("re") else each.partition("/")[0] for each in below}


@pytest.mark.mosquitto
@pytest.mark.parametrize("server", ["arena", "_fleet"])
def test_a_matchmaker_gets_ratings_and_advice(stack, server):
    assert stack.matchmaker.wait(f"sidecar/arena/skill/{IDS[0]}")[-1].payload["player"]["name"] == "Marnix"
    for verb, request in MATCHMAKING.items():
        assert ask(stack.matchmaker, verb, server, **request)["status"] == "ok"


@pytest.mark.mosquitto
def test_a_matchmaker_subscribed_to_everything_hears_no_identity_alert_dossier_or_request(stack):
    for verb, request in {"lobby": {}, "alerts": {}, "player": {"player": IDS[0]}}.items():
        assert ask(stack.console, verb, **request)["data"]
    assert ask(stack.console, "player", "_fleet", player=IDS[0])["data"]
    assert ask(stack.console, "watch", ids=IDS[:1], token=stack.secret("admin_token"))["status"] == "ok"
    settle(stack, stack.console)

    assert kinds(stack.console) >= {"identity", "alerts", "teams", "match", "health", "response/player"}
    assert kinds(stack.matchmaker) <= {"status", "skill", *(f"response/{verb}" for verb in MATCHMAKING)}
    assert stack.daemon.on("sidecar/+/request/watch")
    assert not stack.console.on("sidecar/+/request/+")


@pytest.mark.mosquitto
def test_a_matchmaker_can_ask_nothing_else_even_with_the_token(stack):
    for server in ("arena", "_fleet"):
        for verb in ("lobby", "player", "players", "alerts", "audit", "watch", "forget"):
            request = {"ids": IDS, "token": stack.secret("admin_token"), "transaction": "barred"}
            stack.matchmaker.publish(f"sidecar/{server}/request/{verb}", request)
    settle(stack, stack.matchmaker)
    assert not stack.daemon.on(where=lambda request: request["transaction"] == "barred")


@pytest.mark.mosquitto
@pytest.mark.parametrize("account", ["matchmaker", "console"])
def test_only_a_daemon_can_publish_results(stack, account):
    sender = getattr(stack, account)
    for topic in RESULTS:
        sender.publish(f"sidecar/other/{topic}", {"from": account, "transaction": None}, retain=True)
        stack.daemon.publish(f"sidecar/{account}/{topic}", {"transaction": None})
    stack.console.wait(f"sidecar/{account}/#", count=len(RESULTS))
    settle(stack, sender)
    assert not stack.console.on("sidecar/other/#")


@pytest.mark.mosquitto
@pytest.mark.parametrize("account", [None, "sidecar"])
def test_the_broker_refuses_a_stranger_and_the_wrong_password(stack, account):
    client, answers = paho.Client(paho.CallbackAPIVersion.VERSION2), Queue()
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.put(reason)
    client.username_pw_set(account, account and stack.secret("matchmaker_password"))
    client.connect("127.0.0.1", stack.ports["1883"])
    wait_until(lambda: client.loop(0.05) or not answers.empty())
    assert answers.get_nowait() == "Not authorized"


@pytest.mark.mosquitto
def test_the_images_health_check_and_the_pods_probes_pass(stack):
    _, *check = exec_form(DEPLOY / "Dockerfile", "HEALTHCHECK")
    done = subprocess.run([sys.executable, *check], env=stack.environment, capture_output=True, text=True)
    assert (done.returncode, "arena" in done.stdout) == (0, True), done
    for probe in ("livenessProbe", "readinessProbe"):
        assert get(stack.ports["9470"], SIDECAR[probe]["httpGet"]["path"])


@pytest.mark.mosquitto
def test_the_console_lists_the_daemons_players(stack):
    wait_until(lambda: "http://" in stack.output("console"))
    signed_in = {"Authorization": f"Bearer {stack.secret('admin_token')}"}
    assert "Marnix" in wait_until(lambda: get(stack.ports["8470"], "/players.csv", signed_in))
    _, _, *check = COMPOSE["services"]["console"]["healthcheck"]["test"]
    subprocess.run([sys.executable, *(moved(word, stack.ports) for word in check)], check=True)


def test_secrets_are_private_distinct_and_made_once(tmp_path):
    stack = Stack(tmp_path)
    first = [stack.secret(name) for name in COMPOSE["secrets"]]
    subprocess.run(["sh", tmp_path / "make-secrets.sh"], check=True)
    assert [stack.secret(name) for name in COMPOSE["secrets"]] == first
    assert len({secret for secret in first if re.fullmatch("[0-9a-f]{32}", secret)}) == len(first)
    assert stat.S_IMODE((tmp_path / "secrets").stat().st_mode) == 0o700


def test_ports_are_published_on_loopback_alone():
    published = [port for service in COMPOSE["services"].values() for port in service["ports"]]
    assert {port.partition(":")[0] for port in published} == {"127.0.0.1"}


@pytest.mark.arena
def test_the_game_is_unannounced_and_its_bots_fill_the_log_that_the_daemon_follows(tmp_path):
    image, places = DEPLOY / "compose" / "openarena", {"/game": tmp_path}
    _, *entry = exec_form(image / "Dockerfile", "ENTRYPOINT")
    assert "+set dedicated 1 " in " ".join(entry)
    (tmp_path / "baseoa").mkdir()
    (tmp_path / "baseoa" / "arena.cfg").write_text(
        (image / "arena.cfg").read_text() + "cvarlist sv_master*\n"
    )
    loopback = ["+set", "net_ip", "127.0.0.1", "+set", "net_port", needs.free_port()]
    words = [*entry, *loopback, *exec_form(image / "Dockerfile", "CMD")]
    log = tmp_path / moved(COMPOSE["services"]["sidecar"]["command"][1], {"/game/": ""})
    with (tmp_path / "output").open("wb") as output:
        game = subprocess.Popen(
            [needs.program("openarena-server"), *(moved(word, places) for word in words)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={"HOME": str(tmp_path)},
        )
    try:
        wait_until(lambda: log.exists() and "ClientBegin" in log.read_text())
    finally:
        game.kill()
        game.wait()
    masters = re.findall(r'sv_master\d "(.*)"', (tmp_path / "output").read_text(errors="replace"))
    assert masters == [""] * 5
