"""`sidecar backup`."""

from pathlib import Path

import click

from sidecar.cli.options import PATH, config_option, existing_state, settings_from, state_option


@click.command()
@click.argument("file", type=PATH)
@state_option
@config_option
def backup(file: Path, state: str | None, config: Path | None) -> None:
    """Save all that is learned in one file.

    A daemon may be running. An earlier backup of the same name is replaced.
    """
    from sidecar.console.text import printable
    from sidecar.store.backup import back_up

    source = existing_state(settings_from(config, state=state))
    matches = back_up(source, file)
    click.echo(printable(f"Saved {source} in {file}. Matches: {matches:,}."))
