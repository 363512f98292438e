"""`sidecar token`."""

from pathlib import Path

import click

from sidecar.cli import options


@click.command()
@options.state_option
@options.config_option
def token(state: str | None, config: Path | None) -> None:
    """Print the owner's token.

    It signs in to the console, and is the password of the user `admin` on the embedded broker. Give the
    daemon's own --state and --config.
    """
    from sidecar.settings.owner import owner_token

    click.echo(owner_token(options.settings_from(config, state=state)))
