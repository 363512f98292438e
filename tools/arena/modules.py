"""The shared objects that a staged server loads, built once in each process that needs them."""

import atexit
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from tests.support import needs

GAME = Path("/usr/lib/openarena-server/baseoa/qagamex86_64.so")
_FLAGS = ["-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]


@cache
def scratch():
    """A folder that lasts as long as this process."""
    folder = tempfile.mkdtemp(prefix="arena-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@cache
def built(name):
    source, output = Path(__file__).with_name("c") / f"{name}.c", scratch() / f"{name}.so"
    subprocess.run([needs.program("cc"), *_FLAGS, source, "-o", output, "-ldl", "-lm"], check=True)
    return output


@cache
def tap():
    from sidecar.tap import build

    needs.program("cc")
    return build(scratch() / "tap.so")
