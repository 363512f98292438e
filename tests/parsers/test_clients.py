"""Client settings and addresses, from every format that shows them."""

import json

import pytest

from sidecar.events import Client, Join
from sidecar.parsers import Reader
from sidecar.parsers.addresses import hash_address

KEY = b"sixteen bytes or more"
HOME = hash_address("203.0.113.7", KEY)
GUID = "C0FFEE55" * 4
URBAN_TERROR = rf"""0:00 InitGame: \gamename\q3urt43\g_gametype\4\mapname\ut4_abbey
0:01 ClientConnect: 0
0:01 ClientUserinfo: 0 \ip\203.0.113.7:27960\name\Ada\password\hunter2\authc\771\gear\GaAORWA\cl_guid\{GUID}
0:01 ClientUserinfoChanged: 0 n\Ada\t\1\r\2\tl\0\a0\255
0:02 ClientBegin: 0"""
OPENJK = rf"""0:00 InitGame: \gamename\basejka\g_gametype\0\mapname\mp/ffa3
0:01 ClientConnect: 0 [203.0.113.7:29070] ({GUID}) "Ada"
0:01 ClientUserinfoChanged: 0 n\Ada\t\0\model\kyle/red\c1\2\w\3\l\1
0:02 ClientBegin: 0"""
ENEMY_TERRITORY = rf"""0:00 InitGame: \gamename\etmain\g_gametype\2\mapname\oasis
0:01 Userinfo: \cl_guid\{GUID}\rate\9000\name\Ada\ip\203.0.113.7:27960
0:01 ClientConnect: 0
0:01 ClientUserinfoChanged: 0 n\Ada\t\1\c\2
0:02 ClientBegin: 0"""
HALF_LIFE = """L 01/02/2020 - 10:00:00: Loading map "crossfire"
L 01/02/2020 - 10:00:01: "Ada<2><[U:1:77]><>" connected, address "203.0.113.7:27005\""""
SENT = {"fov": 110, "Password": "hunter2", "client_ip": "203.0.113.7", "team": "red", "grip": "left"}
NATIVE = '{"type":"join","t":0,"slot":0,"name":"Ada"}\n' + json.dumps(
    {"type": "client", "t": 0, "slot": 0, "settings": SENT, "address": "203.0.113.7"}
)
LOGS = {
    "urbanterror": (URBAN_TERROR, {"gear": "GaAORWA", "funred": "", "funblue": ""}),
    "openjk": (OPENJK, {"model": "kyle/red", "color1": "2"}),
    "et": (ENEMY_TERRITORY, {"rate": "9000"}),
    "halflife": (HALF_LIFE, None),
    "native": (NATIVE, {"fov": 110, "grip": "left"}),
}


def clients(events):
    return [(each.settings, each.address) for each in events if isinstance(each, Client)]


@pytest.mark.parametrize("key", [KEY, None], ids=["on", "off"])
@pytest.mark.parametrize("game", LOGS)
def test_only_settings_and_a_keyed_hash_get_out_even_with_a_restart_at_each_line(game, key):
    (log, settings), state, events = LOGS[game], None, []
    for line in log.encode().splitlines():
        reader = Reader(state, address_key=key)
        events += reader.feed([line])
        state = reader.state()
        assert not any(secret in state for secret in (b"203.0.113", b"hunter2", KEY))
        assert key or HOME.encode() not in state
    assert clients(events) == ([(settings, key and HOME)] if settings or key else [])
    assert isinstance(events[-2 if settings or key else -1], Join)


def test_a_change_is_told_once_and_a_team_mode_shows_another_model():
    def changed(model):
        return rf"0:05 ClientUserinfoChanged: 0 n\Ada\t\1\model\{model}".encode()

    start = rb"0:00 InitGame: \gamename\baseoa\g_gametype\4\mapname\oa_ctf2"
    lines = [start, changed("james"), b"0:05 ClientBegin: 0", changed("james"), changed("liz/red")]
    assert clients(Reader().feed(lines)) == [
        ({"team_model": "james"}, None),
        ({"team_model": "liz/red"}, None),
    ]


def test_a_hash_from_before_addresses_were_switched_off_is_not_told():
    *connecting, begin = URBAN_TERROR.encode().splitlines()
    reader = Reader(address_key=KEY)
    reader.feed(connecting)
    assert [address for _, address in clients(Reader(reader.state()).feed([begin]))] == [None]


@pytest.mark.parametrize("spelling", ["203.0.113.7:1", "203.0.113.7:-9", " ::ffff:203.0.113.7", HOME])
def test_every_spelling_of_an_address_has_one_hash(spelling):
    assert hash_address(spelling, KEY) == HOME != hash_address("203.0.113.7", b"another key")


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("203.0.113.7", "203.0.113.8", [True, False]),
        ("203.0.113.7", "203.0.114.7", [False, False]),
        ("[2001:db8:1:2::1]:27960", "2001:db8:1:2::9", [True, True]),
        ("2001:db8:1:2::1", "2001:db8:1:3::1", [True, False]),
        ("2001:db8:1:2::1", "2001:db8:2:2::1", [False, False]),
    ],
)
def test_the_network_is_hashed_apart(one, other, alike):
    halves = (hash_address(each, KEY).split("/") for each in (one, other))
    assert [a == b for a, b in zip(*halves, strict=True)] == alike


@pytest.mark.parametrize("nobodys", ["", "bot", "localhost", "none", "127.0.0.1:5", "0.0.0.0", "[]", "1.2.3"])
def test_what_is_nobodys_address_has_no_hash(nobodys):
    assert hash_address(nobodys, KEY) is None
