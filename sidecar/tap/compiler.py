"""Builds the tap from the C source beside this file."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from sidecar.errors import SidecarError

_FLAGS = ("-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread")
_LIBRARIES = ("-ldl", "-lm")
_COMPLAINT_CHARACTERS = 1500
_REMEDY = "On Debian or Ubuntu: sudo apt install gcc libc6-dev"


def build(output: Path, *, flags: Sequence[str] = ()) -> Path:
    """Compile the tap into `output`, which is returned. `flags` follow the usual ones, so they win."""
    compiler = _compiler()
    sources = sorted(map(str, Path(__file__).parent.glob("*.c")))
    command = [*compiler, *_FLAGS, *flags, "-o", str(output), *sources, *_LIBRARIES]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        raise SidecarError(f"cannot run the C compiler {compiler[0]}: {error.strerror}. {_REMEDY}") from error
    if done.returncode:
        complaint = done.stderr.strip()[:_COMPLAINT_CHARACTERS] or f"it exited with {done.returncode}"
        if re.search(r"\.h(: No such|' file not found)", done.stderr):
            complaint = f"the C library's headers are missing. {_REMEDY}"
        raise SidecarError(f"{compiler[0]} could not build the tap: {complaint}")
    return output


def string_macro(name: str, value: Path) -> str:
    """The flag that defines a macro as a C string. Every byte is escaped, so any path is safe."""
    escaped = "".join(f"\\{byte:03o}" for byte in os.fsencode(value))
    return f'-D{name}="{escaped}"'


def _compiler() -> list[str]:
    chosen = os.environ.get("CC", "").strip()
    if chosen:
        try:
            return shlex.split(chosen)
        except ValueError as error:
            raise SidecarError(f"CC is not a command: {error}.") from error
    for name in ("cc", "gcc", "clang"):
        if shutil.which(name):
            return [name]
    raise SidecarError(f"the tap is built from C source, and no compiler was found. {_REMEDY}")
