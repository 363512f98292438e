"""A real client joins a tapped server, and its keys and mouse come out as `input` events."""

import time
from itertools import groupby

import pytest

from sidecar.events import Chat, Fire, Input, Join
from tests.support.openarena import Match, playing
from tests.support.openarena_client import DEGREES_PER_COUNT, joined
from tests.support.tapped import events_of, put_tap

pytestmark = pytest.mark.arena

PASSWORD = "open-sesame"
WORDS = "nobody-else-reads-this"
BINDS = {
    "w": "+forward",
    "s": "+back",
    "a": "+moveleft",
    "d": "+moveright",
    "SPACE": "+moveup",
    "c": "+movedown",
    "e": "+button2",
    "MOUSE1": "+attack",
    "t": f"say {WORDS}",
    "q": "disconnect",
}
REST = (0, 0, 0, ())
HOLD_S = 0.4
# What xdotool does, and the forward, right, up and buttons that it should lead to.
KEYS = [
    ("keydown w", (1, 0, 0, ())),
    ("keydown d", (1, 1, 0, ())),
    ("keyup w", (0, 1, 0, ())),
    ("keyup d", REST),
    ("keydown s", (-1, 0, 0, ())),
    ("keyup s", REST),
    ("keydown a", (0, -1, 0, ())),
    ("keyup a", REST),
    ("keydown space", (0, 0, 1, ())),
    ("keyup space", REST),
    ("keydown c", (0, 0, -1, ())),
    ("keyup c", REST),
    ("keydown e", (0, 0, 0, ("use",))),
    ("keyup e", REST),
    ("mousedown 1", (0, 0, 0, ("fire",))),
    ("mouseup 1", REST),
]
# Degrees to the right and down. The first three cross the wrap of the angle. Each is under half a circle,
# because a stalled client sends a whole turn as one command, whose angle cannot tell more.
TURNS = [(140, 0), (140, 0), (140, 0), (-90, 0), (0, 30), (20, -50)]
STEPS_IN_A_TURN = 20


def turning(right, down):
    """Steps differ from their neighbours: SDL drops a repeat that comes in the same millisecond."""
    x, y = (round(degrees / DEGREES_PER_COUNT / STEPS_IN_A_TURN) for degrees in (right, down))
    pair = [word for odd in (1, -1) for word in ("mousemove_relative", "--", x + odd, y, "sleep", 0.01)]
    return pair * (STEPS_IN_A_TURN // 2)


def say(client, arena):
    """Chat marks the end of each part of the script."""
    said = arena.log.read_text().count(WORDS)
    client.xdotool("sleep", 1.1, "key", "t")  # the server takes one command a second
    deadline = time.monotonic() + 20
    while arena.log.read_text().count(WORDS) == said:
        assert time.monotonic() < deadline, "the client's chat never reached the server"
        time.sleep(0.05)
    time.sleep(0.2)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    server, player = tmp_path_factory.mktemp("server"), tmp_path_factory.mktemp("client")
    path = put_tap(server)
    cvars = {"vm_game": 0, "sv_pure": 0, "g_password": PASSWORD, "rconPassword": PASSWORD}
    with playing(server, [Match("oa_dm1", [], minutes=0)], cvars=cvars) as arena:
        arena.wait_for("InitGame")
        with joined(player, arena.port, binds=BINDS, cvars={"name": "Ada", "password": PASSWORD}) as client:
            arena.wait_for("ClientBegin")
            client.focus()
            client.xdotool("sleep", 0.5, *turning(2, 2))  # the first motion only finds the pointer
            say(client, arena)
            client.xdotool(*(word for action, _ in KEYS for word in (*action.split(), "sleep", HOLD_S)))
            say(client, arena)
            for turn in TURNS:
                client.xdotool(*turning(*turn))
                say(client, arena)
            client.xdotool("key", "q")  # a client that is stopped by a signal does not always say goodbye
            arena.wait_for("ClientDisconnect")
    return path.read_bytes()


@pytest.fixture(scope="module")
def parts(log):
    """The inputs between one line of chat and the next."""
    parts = [[]]
    for event in events_of(log):
        if isinstance(event, Chat):
            parts.append([])
        elif isinstance(event, Input):
            parts[-1].append(event)
    return parts[1:-1]


def keys(event):
    """A key that goes down or up within a frame gives a fraction of its axis, which depends on timing."""
    return round(event.forward), round(event.right), round(event.up), event.buttons


def test_keys_arrive_in_order_and_are_held_as_long(parts):
    changes = [next(run) for _, run in groupby(parts[0], keys)]
    if keys(changes[0]) == REST:
        del changes[0]
    assert list(map(keys, changes)) == [expected for _, expected in KEYS]
    mean_hold = (changes[-1].t - changes[0].t) / (len(KEYS) - 1)
    assert 0.9 * HOLD_S < mean_hold < 1.5 * HOLD_S
    assert not any(event.dyaw or event.dpitch for event in parts[0])


def test_mouse_turns_arrive_in_degrees(parts):
    for inputs, (right, down) in zip(parts[1:], TURNS, strict=True):
        assert sum(event.dyaw for event in inputs) == pytest.approx(-right, abs=0.5)  # yaw grows to the left
        assert sum(event.dpitch for event in inputs) == pytest.approx(down, abs=0.5)
        assert {keys(event) for event in inputs} == {REST}


def test_the_player_is_a_person_with_an_id_who_fired(log):
    events = events_of(log)
    joins = [event for event in events if isinstance(event, Join)]
    assert {(join.name, join.bot, bool(join.account)) for join in joins} == {("Ada", False, True)}
    assert any(isinstance(event, Fire) for event in events)


def test_no_address_password_or_chat_is_written(log):
    for secret in ("127.0.0.1", "localhost", PASSWORD, WORDS):
        assert secret.encode() not in log
