"""`sidecar move`."""

from pathlib import Path

import click

from sidecar.cli.options import config_option, existing_state, settings_from
from sidecar.errors import SidecarError


@click.command()
@click.option("--state", metavar="DIR", help="The state folder to move.")
@click.option("--to", metavar="URL", required=True, help="An empty database: postgresql://HOST/DATABASE.")
@config_option
def move(state: str | None, to: str, config: Path | None) -> None:
    """Move a state folder to PostgreSQL.

    Stop the daemon first. Started with the database as its state, it carries on where it was. The folder is
    left as it is. Give the database's password in PGPASSWORD or ~/.pgpass.
    """
    from sidecar.console.text import printable
    from sidecar.settings import DatabaseUrl, local_folder
    from sidecar.settings.database_url import database_mistake
    from sidecar.store.backup import move_store

    if mistake := database_mistake(to):
        raise SidecarError(f"--to on the command line is not valid: {mistake}")
    settings, target = settings_from(config, state=state), DatabaseUrl(to)
    if not isinstance(source := existing_state(settings), Path):
        raise SidecarError(f"{source} is no folder: between databases, use `sidecar backup` and `restore`")
    journals = local_folder(settings.model_copy(update={"state": target}))
    matches = move_store(source, target, journals_from=local_folder(settings), journals_to=journals)
    lines = (
        f"Moved {source} to {target}. Matches: {matches:,}.",
        "Start the daemon with that URL as its state.",
        f"Its journals are in {journals}. If it runs as another user, give it that folder as `journals`.",
        f"The store in {source} is left as it was. It names players: delete it when all is well.",
    )
    click.echo("\n".join(map(printable, lines)))
