"""`sidecar forget`."""

from pathlib import Path

import click

from sidecar.cli.options import config_option, settings_from, state_option
from sidecar.errors import SidecarError


@click.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@state_option
@config_option
def forget(ids: tuple[str, ...], state: Path | None, config: Path | None) -> None:
    """Erase all that is stored about these players.

    An ID is a player's id, or their GUID or SteamID in any spelling. A daemon may be running.
    """
    from sidecar.ids import player_id
    from sidecar.pipeline import LEDGERS
    from sidecar.settings import default_state_dir
    from sidecar.store import Store

    folder = settings_from(config, state=state).state or default_state_dir()
    if not folder.is_dir():
        raise SidecarError(f"there is no state folder at {folder}: give the daemon's with --state")
    players = {player_id(given) for given in ids}
    with Store(folder, LEDGERS) as store:
        erased = store.forget(sorted(players))
    unknown = f"; nothing was stored about {len(players) - erased}" if erased < len(players) else ""
    click.echo(f"Erased {erased} of {len(players)} players{unknown}.")
