"""Programs and data that some tests need. Without them a test skips and says why."""

import os
import shutil
import socket
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
BOT_GAMES = Path(__file__).with_name("bot_games.log.xz")
"""The stock log of five matches that bots played on the real OpenArena server."""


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


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(socket.AF_INET, kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
