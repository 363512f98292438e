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
    from sidecar.console.text import printable
    from sidecar.ids import player_id
    from sidecar.pipeline import LEDGERS
    from sidecar.play.ledgers import ACCOUNTS
    from sidecar.settings import default_state_dir
    from sidecar.store import Store
    from sidecar.store.database import FILE_NAME

    folder = settings_from(config, state=state).state or default_state_dir()
    if not (folder / FILE_NAME).is_file():
        raise SidecarError(f"nothing is stored in {folder}: give the daemon's state folder with --state")
    players = {player_id(given) for given in ids}
    with Store(folder, LEDGERS) as store:
        erased = store.forget(sorted(players))
        accounts = store.load().book(ACCOUNTS).states if erased < len(players) else {}
    unknown = f"; nothing was stored about {len(players) - erased}" if erased < len(players) else ""
    click.echo(f"Erased {erased} of {len(players)} players{unknown}.")
    for (player, _), account in sorted(accounts.items()):
        for name in set(account.names).intersection(ids):
            click.echo(f"{printable(name)} is a name, not an id. To erase that player, give {player}.")
