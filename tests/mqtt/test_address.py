from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.errors import SidecarError
from sidecar.mqtt import Address
from sidecar.settings import TlsSettings


@pytest.mark.parametrize(
    ("url", "address", "shown"),
    [
        ("mqtt://host", Address("host", 1883), "mqtt://host:1883"),
        (" MQTT://Host:99/\n", Address("host", 99), "mqtt://host:99"),
        ("mqtts://host", Address("host", 8883, tls=TlsSettings()), "mqtts://host:8883"),
        ("mqtt://[::1]:7", Address("::1", 7), "mqtt://[::1]:7"),
        ("mqtt://ann:se@cret@host", Address("host", 1883, "ann", "se@cret"), "mqtt://ann@host:1883"),
    ],
)
def test_addresses(url, address, shown):
    assert Address.parse(url) == address
    assert str(address) == shown
    assert "cret" not in repr(address)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("ann:secret@host:1883", "must start with"),
        ("ssl://ann:secret@host", "or mqtts://"),
        ("mqtt://ann:1/secret@host", "nothing may follow"),
        ("mqtt://ann:secret", "port"),
        ("mqtt://host:65536", "port"),
        ("mqtt://host:0", "port"),
        ("mqtt://ann:secret@", "host"),
        ("mqtt://a..b", "host"),
        ("mqtt://:secret@host", "no user"),
        ("mqtt://ann:secret@[::1", "malformed"),
    ],
)
def test_a_mistake_is_named_without_the_password(url, cause):
    with pytest.raises(SidecarError, match=cause) as caught:
        Address.parse(url)
    assert "secret" not in str(caught.value)


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_login_can_be_written(user, password):
    url = f"mqtt://{quote(user, safe='')}:{quote(password, safe='')}@host"
    assert Address.parse(url) == Address("host", 1883, user, password)
