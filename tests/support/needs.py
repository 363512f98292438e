"""Programs and data that some tests need. Without them a test skips and says why."""

import os
import shutil
import socket
from contextlib import ExitStack, suppress
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
BOT_GAMES = Path(__file__).with_name("bot_games.log.xz")
"""The stock log of five matches that bots played on the real OpenArena server."""
_PORTS = range(10_000, 26_000)
"""Below those that the system hands out for port 0 and for outgoing connections."""
_BLOCK = 500


def program(name):
    path = shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/usr/games"]))
    if path is None:
        pytest.skip(f"{name} is not installed")
    return path


def corpus():
    folder = Path(os.environ.get("GAME_LOG_CORPUS", CHECKOUT.parent / "shared" / "corpus"))
    if not folder.is_dir():
        pytest.skip("the corpus of real logs is absent: set GAME_LOG_CORPUS to its folder")
    return folder


def free_port():
    """For TCP and UDP. No other test process is given it, even while nothing listens on it."""
    _, ports = _own_block()
    for port in islice(ports, _BLOCK):
        with suppress(OSError), _bound(port), _bound(port, socket.SOCK_DGRAM):
            return port
    raise AssertionError("every port of this process's block is taken")


@cache
def _own_block():
    """The socket that claims a block by holding its first port, and the rest of them in turn."""
    for first in _PORTS[::_BLOCK]:
        with suppress(OSError):
            return _bound(first), cycle(range(first + 1, first + _BLOCK))
    raise AssertionError(f"no block of ports is free in {_PORTS}")


def _bound(port, kind=socket.SOCK_STREAM):
    with ExitStack() as on_failure:
        bound = on_failure.enter_context(socket.socket(socket.AF_INET, kind))
        bound.bind(("127.0.0.1", port))
        on_failure.pop_all()
    return bound
