"""Puts the tap in a server's game folder and takes it out, and touches no other module."""

import os
import sys
import tempfile
from pathlib import Path

from sidecar.errors import SidecarError
from sidecar.tap.compiler import build, string_macro
from sidecar.tap.finding import MODULE_NAME

_MARK = b"This module is the game-sidecar tap."  # compiled in from mark.c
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
