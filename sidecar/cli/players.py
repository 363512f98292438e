"""`sidecar players`."""

from pathlib import Path
from typing import Any

import click

from sidecar.cli.admin import author, desk_options, limit_option, note_option, offset_option, opened, run
from sidecar.cli.options import PATH, config_option, state_option

ids_argument = click.argument("ids", nargs=-1, required=True, metavar="ID...")


@click.group()
def players() -> None:
    """List, show, watch and allow players, and import bans.

    An ID is a player's id, or their GUID or SteamID in any spelling. A daemon may be running.
    """


@players.command("list")
@click.argument("search", default="")
@click.option("--watched", is_flag=True, help="Only the watched and the banned.")
@click.option("--sort", type=click.Choice(["last_seen", "rating", "matches", "place"]), default="last_seen")
@click.option("--game", metavar="GAME", help="Only those rated in this game.")
@click.option("--mode-kind", type=click.Choice(["ffa", "team"]), help="Only those rated in such modes.")
@limit_option
@offset_option
@desk_options
def list_players(**given: Any) -> None:
    """List players, or find them by an ID or part of any name they have used."""
    run("players", **given)


@players.command()
@click.argument("player")
@desk_options
def show(**given: Any) -> None:
    """Show one player, given by ID or name."""
    run("player", **given)


@players.command()
@ids_argument
@click.option("--banned", is_flag=True, help="Record that you have banned them.")
@note_option
@desk_options
def watch(ids: tuple[str, ...], banned: bool, **given: Any) -> None:
    """Raise an alert when a new account plays like one of these."""
    run("watch", ids=list(ids), reason="banned" if banned else "watched", **given)


@players.command()
@ids_argument
@note_option
@desk_options
def unwatch(ids: tuple[str, ...], **given: Any) -> None:
    """Take players off the watchlist, banned or not."""
    run("unwatch", ids=list(ids), **given)


@players.command()
@ids_argument
@note_option
@desk_options
def allow(ids: tuple[str, ...], **given: Any) -> None:
    """Let two or more players go easy on each other, with no pact or feeding alert."""
    run("allow", ids=list(ids), **given)


@players.command()
@ids_argument
@note_option
@desk_options
def disallow(ids: tuple[str, ...], **given: Any) -> None:
    """End what `allow` permitted among these players."""
    run("disallow", ids=list(ids), **given)


@players.command()
@click.argument("player", metavar="ID")
@click.argument("note", metavar="TEXT")
@desk_options
def note(**given: Any) -> None:
    """Add a note to a player."""
    run("note", **given)


@players.command("import-bans")
@click.argument("file", type=PATH)
@state_option
@config_option
def import_bans(file: Path, state: str | None, config: Path | None) -> None:
    """Watch everyone in a list of banned ids: one on each line, or a table with a guid or steamid column."""
    from sidecar.api.ban_lists import read_bans
    from sidecar.api.decisions import watch_each
    from sidecar.match.aggregates import ACCOUNTS
    from sidecar.state import Watch

    bans = {player: Watch("banned", note) for player, note in read_bans(file).items()}
    with opened(state, config, writing=True) as (admin, state_cache):
        changed = len(watch_each(admin, bans, author()))
    seen = sum(state_cache.table(ACCOUNTS).get(state_cache.person(player)) is not None for player in bans)
    click.echo(
        f"Bans read: {len(bans)}. New or changed: {changed}. Have played here: {seen}. "
        f"Kept until they do: {len(bans) - seen}."
    )
