"""Puts the tap in a server's game folder and takes it out, and touches no other module."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from sidecar.errors import SidecarError

LOG_NAME = "sidecar.jsonl"
MODULE_NAME = f"qagame{platform.machine()}.so"

_DEBIAN_BASE = Path("/usr/lib/openarena-server")
_SERVICE_HOMES = Path("/var/games/openarena-server")
_QVM = "vm/qagame.qvm"


def find_home() -> Path:
    """The one `fs_homepath` in use here: this user's, or that of an instance of Debian's service."""
    own = Path.home() / ".openarena"
    homes = [home for home in (own, *sorted(_SERVICE_HOMES.glob("*.oa"))) if home.is_dir()]
    if not homes:
        raise SidecarError(
            "no OpenArena server has run here yet: start it once, or give its fs_homepath with --home"
        )
    if len(homes) > 1:
        listed = ", ".join(map(str, homes))
        raise SidecarError(f"there are several server homes ({listed}): choose one with --home")
    return homes[0]


def find_module(home: Path, game: str, base: Path | None = None) -> Path:
    """The real module of the mod `game`, under the server's `fs_basepath`."""
    installed = (base or _DEBIAN_BASE) / game
    if (installed / MODULE_NAME).is_file():
        return installed / MODULE_NAME
    if (home / game / MODULE_NAME).is_file():
        raise SidecarError(
            f"there is no {installed / MODULE_NAME}. If the game's own module is the one in {home / game}, "
            "move it to another folder and give it with --module"
        )
    if _has_qvm(installed) or _has_qvm(home / game):
        raise SidecarError(
            f"{game} comes only as a QVM, which the tap cannot load. Its text log works without the tap: "
            f"sidecar run {home / game / 'games.log'}"
        )
    raise SidecarError(
        f"no game found: there is no {installed / MODULE_NAME}. Install the package openarena-server, "
        "or give the server's fs_basepath with --base and its mod with --game"
    )


def _has_qvm(folder: Path) -> bool:
    return (folder / _QVM).is_file() or any(map(_packs_qvm, folder.glob("*.pk3")))


def _packs_qvm(pack: Path) -> bool:
    try:
        with zipfile.ZipFile(pack) as archive:
            return any(name.lower() == _QVM for name in archive.namelist())
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return False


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


_MARK = b"This module is the game-sidecar tap."  # compiled in from proxy.c
_ELF = b"\x7fELF"


def install(folder: Path, real: Path) -> Path:
    """Builds a tap round the module `real`, into the game folder `folder`. Returns where it is."""
    target = folder / MODULE_NAME
    _check_real(real)
    _refuse_another(target, "Move it to another folder, and give it with --module")
    with tempfile.TemporaryDirectory(prefix="sidecar-tap-") as scratch:
        flags = [string_macro("SIDECAR_REAL_GAME", real.absolute())]
        module = build(Path(scratch) / MODULE_NAME, flags=flags).read_bytes()
    _make_folder(folder)
    _write_atomically(target, module)
    return target


def remove(folder: Path) -> Path | None:
    """Returns where the tap was, if there was one. Its logs stay."""
    target = folder / MODULE_NAME
    if not os.path.lexists(target):
        return None
    _refuse_another(target, "There is nothing to remove")
    target.unlink()
    return target


def _check_real(real: Path) -> None:
    if not real.is_file():
        raise SidecarError(f"{real} is not a file: --module takes the game's own {MODULE_NAME}")
    content = real.read_bytes()
    if not content.startswith(_ELF) or b"vmMain" not in content:
        raise SidecarError(f"{real} is not a native game module. The tap cannot load a QVM or a DLL")
    if _MARK in content:
        raise SidecarError(f"{real} is a tap itself: --module takes the game's own module")


def _refuse_another(target: Path, advice: str) -> None:
    if os.path.lexists(target) and not (target.is_file() and _MARK in target.read_bytes()):
        raise SidecarError(f"{target} is not the tap, so it is left alone. {advice}")


def _make_folder(folder: Path) -> None:
    if folder.is_dir():
        return
    folder.mkdir()
    # Or the server, which is seldom root, could not write its logs there.
    if sys.platform != "win32" and os.geteuid() == 0:
        home = folder.parent.stat()
        os.chown(folder, home.st_uid, home.st_gid, follow_symlinks=False)


def _write_atomically(target: Path, content: bytes) -> None:
    """A running server has the old file mapped: writing into that would crash it."""
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=".sidecar-tap-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            if sys.platform != "win32":
                os.fchmod(descriptor, 0o644)
            os.fsync(descriptor)
        Path(name).replace(target)
    finally:
        Path(name).unlink(missing_ok=True)
