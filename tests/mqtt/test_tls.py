import asyncio
import shutil
from types import SimpleNamespace

import pytest

from sidecar.errors import SidecarError
from sidecar.messages import Publication
from sidecar.mqtt import Address
from sidecar.mqtt.client import BrokerUnavailableError, connect
from sidecar.settings_loader import load_settings
from tests.support.certificates import Authority, mosquitto_with_tls
from tests.support.command import native, running, sidecar
from tests.support.invented import free_for_all
from tests.support.mosquitto import Mosquitto
from tests.support.waiting import wait_until

pytestmark = pytest.mark.mosquitto

PASSWORD = "p@ss/w#rd %41 ü"


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    ours, theirs = (Authority(tmp_path_factory.mktemp(name)) for name in ("ours", "theirs"))
    return SimpleNamespace(
        ours=ours,
        theirs=theirs,
        broker=ours.issue("broker"),
        client=ours.issue("client"),
        locked=ours.issue("locked", password="open sesame"),
        expired=ours.issue("expired", expired=True),
        elsewhere=ours.issue("elsewhere", host="DNS:mqtt.example.org"),
        stranger=theirs.issue("stranger"),
    )


@pytest.fixture(scope="module")
def by_password(pki, tmp_path_factory):
    with mosquitto_with_tls(tmp_path_factory.mktemp("broker"), pki.broker, users={"ann": PASSWORD}) as broker:
        yield broker.url.replace("//", "//ann@")


@pytest.fixture(scope="module")
def by_certificate(pki, tmp_path_factory):
    with mosquitto_with_tls(tmp_path_factory.mktemp("broker"), pki.broker, clients_of=pki.ours) as broker:
        yield broker.url


def address(url, authority, own=None, *, password=None, **tls):
    tls = {"ca_file": authority and authority.cert, **tls}
    if own:
        tls = {"cert_file": own.cert, "key_file": own.key, **tls}
    return Address.of(load_settings(None, {"broker": url, "broker_password": password, "tls": tls}))


async def refusal(to):
    try:
        async with connect(to, queue=1):
            return None
    except BrokerUnavailableError as error:
        return str(error)


async def test_a_password_needs_no_escaping_and_a_wrong_one_is_named(pki, by_password):
    assert await refusal(address(by_password, pki.ours, password=PASSWORD)) is None
    assert "refused the user name or password" in await refusal(address(by_password, pki.ours, password="x"))
    assert "mqtts://USER" in await refusal(address(by_password.replace("ann@", ""), pki.ours))


async def test_the_systems_authorities_count_unless_a_file_is_named(pki, by_password, monkeypatch):
    assert "this system trusts" in await refusal(address(by_password, None, password=PASSWORD))
    monkeypatch.setenv("SSL_CERT_FILE", str(pki.ours.cert))
    assert await refusal(address(by_password, None, password=PASSWORD)) is None
    assert "authority in tls.ca_file" in await refusal(address(by_password, pki.theirs, password=PASSWORD))


@pytest.mark.parametrize(("shown", "cause"), [("expired", "has expired"), ("elsewhere", "not for 127.0.0.1")])
async def test_a_brokers_bad_certificate(pki, tmp_path, shown, cause):
    with mosquitto_with_tls(tmp_path, getattr(pki, shown)) as broker:
        assert cause in await refusal(address(broker.url, pki.ours))


async def test_client_certificates(pki, by_certificate, tmp_path):
    assert await refusal(address(by_certificate, pki.ours, pki.client)) is None
    assert await refusal(address(by_certificate, pki.ours, pki.locked, key_password="open sesame")) is None
    (both := tmp_path / "both.pem").write_text(pki.client.cert.read_text() + pki.client.key.read_text())
    assert await refusal(address(by_certificate, pki.ours, cert_file=both)) is None


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ("none", "it wants a client certificate"),
        ("stranger", "it refused the client certificate"),
        ("expired", "the client certificate has expired"),
    ],
)
async def test_a_refused_client_is_told_why_every_time(pki, by_certificate, own, cause):
    to = address(by_certificate, pki.ours, getattr(pki, own, None))
    for _ in range(10):  # the refusal races with our first packet
        assert cause in await refusal(to)


async def test_the_wrong_scheme_for_the_port(pki, by_certificate, tmp_path):
    assert "write mqtts://" in await refusal(address(by_certificate.replace("mqtts", "mqtt"), None))
    with Mosquitto(tmp_path) as plain:
        assert "MQTT over TLS?" in await refusal(address(plain.url.replace("mqtt", "mqtts"), pki.ours))


def test_a_wrong_file_stops_the_command(pki, tmp_path):
    for own, tls, cause in [
        (None, {"ca_file": tmp_path / "absent"}, "cannot read tls.ca_file.*no such file"),
        (None, {"ca_file": pki.client.key}, "holds no certificate"),
        (None, {"cert_file": pki.client.cert}, "set tls.key_file"),
        (pki.client, {"key_file": pki.stranger.key}, "does not belong"),
        (pki.client, {"cert_file": pki.client.key}, "not a certificate and its key"),
        (pki.locked, {}, "is encrypted: set tls.key_password"),
        (pki.locked, {"key_password": "wrong"}, "does not open"),
    ]:
        with pytest.raises(SidecarError, match=cause):
            address("mqtts://127.0.0.1", pki.ours, own, **tls)


async def test_messages_of_any_size_arrive_without_a_later_one_to_push_them(pki, by_certificate):
    payloads = [b"x" * size for size in (1, 20_000, 3_000_000, *range(1, 60))]
    async with (
        connect(address(by_certificate, pki.ours, pki.client), queue=100) as connection,
        asyncio.timeout(10),
    ):
        await connection.subscribe(("echo", 0))
        await connection.publish([Publication("echo", payload.decode()) for payload in payloads], qos=0)
        assert [(await connection.inbox.get()).payload for _ in payloads] == payloads


async def test_a_renewed_certificate_is_used_at_the_next_connection(pki, by_certificate, tmp_path):
    cert, key = shutil.copy(pki.expired.cert, tmp_path), shutil.copy(pki.expired.key, tmp_path)
    to = address(by_certificate, pki.ours, cert_file=cert, key_file=key)
    assert "expired" in await refusal(to)
    shutil.copy(pki.client.cert, cert)
    assert "does not belong" in await refusal(to)
    shutil.copy(pki.client.key, key)
    assert await refusal(to) is None


def test_the_commands_meet_over_tls(pki, by_certificate, tmp_path):
    (log := tmp_path / "games.log").write_bytes(native(free_for_all(0)))
    env = {
        "SIDECAR_BROKER": by_certificate,
        "SIDECAR_SERVER": "over-tls",
        "SIDECAR_STATE": str(tmp_path / "state"),
        "SIDECAR_TLS__CA_FILE": str(pki.ours.cert),
    }
    assert "it wants a client certificate" in sidecar("doctor", log, env=env | {"COLUMNS": "300"}).stdout
    env |= {"SIDECAR_TLS__CERT_FILE": str(pki.client.cert), "SIDECAR_TLS__KEY_FILE": str(pki.client.key)}
    watched = tmp_path / "watched"
    with (
        running("run", log, "--no-console", output=tmp_path / "ran", env=env),
        running("watch", output=watched, env=env),
    ):
        wait_until(lambda: "online" in watched.read_text())
