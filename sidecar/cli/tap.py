"""The commands that install and remove the tap."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from sidecar.cli.options import PATH, say
from sidecar.errors import SidecarError

_home_option = click.option(
    "--home", type=PATH, metavar="DIR", help="The server's fs_homepath. Found if there is only one."
)
_game_option = click.option(
    "--game", default="baseoa", show_default=True, metavar="NAME", help="The mod's folder, as in fs_game."
)


@click.group()
def tap() -> None:
    """Get movement, aim, damage and key input from an OpenArena server."""
    if sys.platform == "win32":
        raise SidecarError("the tap is for servers on Linux: on Windows, follow the game's text log")


@tap.command()
@_home_option
@_game_option
@click.option("--base", type=PATH, metavar="DIR", help="The server's fs_basepath, if it is not Debian's.")
@click.option("--module", type=PATH, metavar="FILE", help="The game's own module, if it is elsewhere.")
def install(home: Path | None, game: str, base: Path | None, module: Path | None) -> None:
    """Build the tap, and put it in the server's home.

    It needs a C compiler. No file of the game is changed. Run it again to update the tap.
    """
    from sidecar import tap

    with _game_folder(home, game) as folder:
        real = module or tap.find_module(folder.parent, game, base)
        placed = tap.install(folder, real)
    flags = "+set vm_game 0" + ("" if game == "baseoa" else f" +set fs_game {shlex.quote(game)}")
    say(
        f"The tap is at {placed}, and passes everything on to {real.absolute()}.",
        "",
        "Restart the server with these flags (for Debian's service: DAEMON_OPTS in /etc/default):",
        f"  {flags}",
        "Then follow the tap's log instead of games.log:",
        f"  sidecar run {shlex.quote(str(folder / tap.LOG_NAME))}",
    )


@tap.command()
@_home_option
@_game_option
def remove(home: Path | None, game: str) -> None:
    """Take the tap out again. Its logs stay."""
    from sidecar import tap

    with _game_folder(home, game) as folder:
        removed = tap.remove(folder)
    if removed:
        say(f"Removed {removed}. Restart the server, and follow games.log again. The tap's logs stay.")
    else:
        say(f"There is no tap in {folder}.")


@contextmanager
def _game_folder(home: Path | None, game: str) -> Iterator[Path]:
    """Also puts the file system's errors into words."""
    from sidecar.tap import find_home

    if game in ("", ".", "..") or "/" in game:
        raise SidecarError("--game takes the name of the mod's folder, such as baseoa, and not a path")
    try:
        home = (home or find_home()).absolute()
        if not home.is_dir():
            raise SidecarError(f"{home} is not a folder: --home takes the server's fs_homepath")
        if home.name == game and not (home / game).is_dir():
            raise SidecarError(f"{home} is the mod's folder: give the one above it, --home {home.parent}")
        yield home / game
    except OSError as error:
        advice = ". Run this as the server's user, or with sudo" if isinstance(error, PermissionError) else ""
        raise SidecarError(f"{error.filename or home}: {error.strerror}{advice}") from error
