"""Finds a server's home and the game module that it runs."""

import platform
import zipfile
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
