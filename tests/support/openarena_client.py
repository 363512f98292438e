"""The real OpenArena client, on a screen of its own, worked by xdotool as a person would work it."""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from tests.support import needs
from tests.support.openarena import PRIVATE, game_folder

DEGREES_PER_COUNT = 0.1
OFFLINE = {
    **PRIVATE,
    "dedicated": 0,
    "net_port": 0,
    "com_standalone": 1,  # asks no key server
    "cl_motd": 0,  # nor the update server
}
SETTINGS = {
    "r_mode": -1,
    "r_customwidth": 160,
    "r_customheight": 120,
    "r_fullscreen": 0,
    "r_picmip": 5,
    "r_vertexLight": 1,
    "r_norefresh": 1,  # drawing in software would set the pace of the commands
    "s_initsound": 0,
    "cl_renderer": "opengl1",
    "cl_allowDownload": 0,
    "cl_voip": 0,
    "com_introplayed": 1,
    "com_maxfps": 125,
    "cl_maxpackets": 125,
    "cl_mouseAccel": 0,
    "m_filter": 0,
    "sensitivity": 1,
    "m_yaw": DEGREES_PER_COUNT,
    "m_pitch": DEGREES_PER_COUNT,
}


@dataclass(frozen=True)
class Client:
    display: str

    def xdotool(self, *words):
        command = [needs.program("xdotool"), *map(str, words)]
        subprocess.run(command, env={"DISPLAY": self.display}, check=True, timeout=60)

    def focus(self):
        """There is no window manager to do it."""
        self.xdotool("search", "--sync", "--onlyvisible", "--name", ".", "windowfocus", "--sync")


@contextmanager
def joined(home, port, *, binds, cvars):
    """A client that connects to `port` on loopback. `binds` maps its keys to the game's commands."""
    program = needs.program("openarena")
    needs.program("xdotool")
    lines = [f'seta {name} "{value}"' for name, value in (SETTINGS | cvars).items()]
    lines += ["unbindall", *(f'bind {key} "{command}"' for key, command in binds.items())]
    game_folder(home).mkdir(parents=True)
    (game_folder(home) / "autoexec.cfg").write_text("\n".join(lines) + "\n")
    command = [program]
    for name, value in {**OFFLINE, "fs_homepath": home}.items():
        command += ["+set", name, str(value) or '""']
    with ExitStack() as stack:
        console = stack.enter_context((home / "console.txt").open("wb"))
        display = stack.enter_context(_screen(console))
        env = {"HOME": str(home), "DISPLAY": display, "LIBGL_ALWAYS_SOFTWARE": "1", "LP_NUM_THREADS": "1"}
        stack.enter_context(_running([*command, "+connect", f"127.0.0.1:{port}"], console, env=env))
        yield Client(display)


@contextmanager
def _screen(console):
    program = needs.program("Xvfb")
    reading, writing = os.pipe()
    command = [program, "-displayfd", str(writing), "-nolisten", "tcp", "-screen", "0", "640x480x24"]
    with os.fdopen(reading) as told, _running([*command, "-noreset"], console, pass_fds=[writing]):
        os.close(writing)
        yield f":{int(told.readline())}"


@contextmanager
def _running(command, console, **options):
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=console, stderr=console, **options)
    try:
        yield
    finally:
        process.terminate()
        try:
            process.wait(5)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
