"""`sidecar forget`."""

from pathlib import Path

import click

from sidecar.cli.admin import author
from sidecar.cli.options import config_option, existing_state, settings_from, state_option
from sidecar.errors import SidecarError


@click.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@click.option("--even-watched", is_flag=True, help="Erase a banned or watched player too.")
@click.option("--opt-out", is_flag=True, help="Also never analyse or store them again.")
@click.option("--opt-in", is_flag=True, help="Erase nothing, and end their opt-out.")
@state_option
@config_option
def forget(
    ids: tuple[str, ...],
    *,
    even_watched: bool,
    opt_out: bool,
    opt_in: bool,
    state: str | None,
    config: Path | None,
) -> None:
    """Erase all that is stored about these players.

    An ID is a player's id, or their GUID or SteamID in any spelling. A daemon may be running.
    """
    from sidecar.console.text import printable
    from sidecar.ids import player_id
    from sidecar.match.aggregates import ACCOUNTS
    from sidecar.pipeline import AGGREGATES
    from sidecar.privacy.journals import scrub_journals, warnings
    from sidecar.settings import local_folder
    from sidecar.store import Store
    from sidecar.store.erasure import StillWatched

    if opt_in and (opt_out or even_watched):
        raise SidecarError("--opt-in erases nothing, so it goes with neither --opt-out nor --even-watched")
    settings = settings_from(config, state=state)
    players = {player_id(given) for given in ids}
    with Store(existing_state(settings), AGGREGATES) as store:
        if opt_in:
            click.echo(f"Ended the opt-out of {store.opt_in(players)} of {len(players)} players.")
            return
        try:
            erasure = store.forget(players, even_watched=even_watched, opt_out=opt_out, by=author())
        except StillWatched as error:
            raise SidecarError(f"{error}: add --even-watched to erase that entry too") from error
        left = warnings(erasure, scrub_journals(store, local_folder(settings)))
        erased = erasure.found
        accounts = store.load().table(ACCOUNTS).states if erased < len(players) else {}
    unknown = f"; nothing was stored about {len(players) - erased}" if erased < len(players) else ""
    click.echo(f"Erased {erased} of {len(players)} players{unknown}.")
    if erasure.linked:
        click.echo(f"With them went their other accounts and names: {' '.join(erasure.linked)}")
    if opt_out:
        click.echo("They will not be analysed or stored again, until you give --opt-in with the same ids.")
    for warning in left:
        click.echo(printable(warning))
    for (player, _), account in sorted(accounts.items()):
        for name in set(account.names).intersection(ids):
            click.echo(f"{printable(name)} is a name, not an id. To erase that player, give {player}.")
