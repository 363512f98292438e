"""`sidecar audit`."""

from typing import Any

import click

from sidecar.cli.admin import desk_options, limit_option, offset_option, player_option, run


@click.command()
@player_option
@click.option("--case", metavar="CASE", help="Only those about this alert.")
@limit_option
@offset_option
@desk_options
def audit(**given: Any) -> None:
    """List the admins' decisions and notes, newest first."""
    run("audit", **given)
