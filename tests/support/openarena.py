"""The real OpenArena server, played by bots, on loopback and in a home folder of its own."""

import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from tests.support import needs

# Given on the command line, so they hold before the engine opens a socket.
PRIVATE = {
    "dedicated": 1,
    "net_enabled": 1,  # IPv4 only: net_ip does not confine the IPv6 socket
    "net_ip": "127.0.0.1",
    **{f"sv_master{number}": "" for number in range(1, 6)},
}
DEFAULTS = {
    "sv_hostname": "arena",
    "sv_maxclients": 16,
    "bot_enable": 1,
    "bot_nochat": 1,
    "g_log": "games.log",
    "g_logsync": 1,
    "g_doWarmup": 0,
}
FAST_FORWARD = {"fixedtime": 50, "timedemo": 1}  # one 50 ms frame a loop, without waiting for it


class GameType(IntEnum):
    FREE_FOR_ALL = 0
    TEAM_DEATHMATCH = 3
    CAPTURE_THE_FLAG = 4


@dataclass(frozen=True)
class Bot:
    """`skill` runs from 1 to 5. Below 4 the game also gives the bot a handicap."""

    character: str
    skill: int = 4
    team: str = "free"
    name: str | None = None

    def command(self):
        return f'addbot {self.character} {self.skill} {self.team} 0 "{self.name or self.character}"'


@dataclass(frozen=True)
class Match:
    """A limit of 0 is no limit."""

    map: str
    bots: Sequence[Bot]
    game_type: GameType = GameType.FREE_FOR_ALL
    minutes: int = 3
    frag_limit: int = 0

    def script(self, then):
        return [
            f"set g_gametype {self.game_type:d}",
            f"set timelimit {self.minutes}",
            f"set fraglimit {self.frag_limit}",
            "set capturelimit 0",
            f"map {self.map}",
            *(bot.command() for bot in self.bots),
            # After `map`, which resets it. Without `killserver` these bots would stay for the next match.
            f'set nextmap "killserver; {then}"',
        ]


@dataclass(frozen=True)
class Arena:
    """A server that `playing` has started."""

    process: subprocess.Popen
    home: Path
    port: int

    @property
    def log(self):
        return log_of(self.home)

    @property
    def running(self):
        return self.process.poll() is None

    def console(self):
        return (self.home / "console.txt").read_text(errors="replace")

    def wait_for(self, text, timeout=60):
        """Returns once the game's log holds `text`."""
        deadline = time.monotonic() + timeout
        while True:
            may_still_come = self.running and time.monotonic() < deadline
            if self.log.exists() and text.encode() in self.log.read_bytes():
                return
            if not may_still_come:
                raise RuntimeError(f"the server never logged {text!r}:\n{self.console()[-2000:]}")
            time.sleep(0.05)

    def finish(self, timeout=120):
        """Returns once the last match is over and the server has quit."""
        if status := self.process.wait(timeout):
            raise RuntimeError(f"the server exited with {status}:\n{self.console()[-2000:]}")


def game_folder(home):
    """The engine looks here first, for game modules too."""
    return home / "baseoa"


def log_of(home):
    return game_folder(home) / DEFAULTS["g_log"]


@contextmanager
def playing(
    home: Path,
    matches: Sequence[Match],
    *,
    fast: bool = False,
    cvars: Mapping[str, object] | None = None,
    env: Mapping[str, str] | None = None,
):
    """Plays the matches in order and quits. Leaving the block stops the server wherever it has got to."""
    program = needs.program("openarena-server")
    _write_scripts(home, matches, DEFAULTS | (FAST_FORWARD if fast else {}) | dict(cvars or {}))
    port = needs.free_port()
    command = [program]
    for name, value in {**PRIVATE, "net_port": port, "fs_homepath": home}.items():
        command += ["+set", name, str(value) or '""']
    with (home / "console.txt").open("wb") as console:
        process = subprocess.Popen(
            [*command, "+exec", "arena.cfg"],
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=subprocess.STDOUT,
            env={"HOME": str(home), **(env or {})},
        )
    try:
        yield Arena(process, home, port)
    finally:
        _stop(process)


def _write_scripts(home, matches, cvars):
    """Scripts, because the engine drops whatever follows the 32nd command on its command line."""
    steps = [f"exec match{index}.cfg" for index in range(len(matches))] + ["quit"]
    settings = [f'set {name} "{value}"' for name, value in cvars.items()]
    scripts = {"arena.cfg": [*settings, "cvarlist sv_master*", steps[0]]}
    for index, match in enumerate(matches):
        scripts[f"match{index}.cfg"] = match.script(then=steps[index + 1])
    game_folder(home).mkdir(parents=True, exist_ok=True)
    for name, lines in scripts.items():
        (game_folder(home) / name).write_text("\n".join(lines) + "\n")


def _stop(process):
    process.terminate()
    try:
        process.wait(5)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
