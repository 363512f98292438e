"""`sidecar alerts`."""

from typing import Any

import click

from sidecar.cli.admin import desk_options, limit_option, note_option, offset_option, player_option, run

case_argument = click.argument("case")
revision_option = click.option(
    "--revision", type=int, metavar="N", help="Do nothing if the alert has changed since this revision."
)


@click.group()
def alerts() -> None:
    """List alerts, and confirm or dismiss them.

    A CASE is an alert's id, or its first few characters. A daemon may be running.
    """


@alerts.command("list")
@click.option(
    "--only",
    type=click.Choice(["open", "confirmed", "dismissed", "retracted"]),
    help="Only those in this state.",
)
@click.option("--kind", metavar="KIND", help="Only those of this kind, such as alias or pact.")
@player_option
@limit_option
@offset_option
@desk_options
def list_alerts(only: str | None, **given: Any) -> None:
    """List alerts, the last changed first."""
    run("alerts", fields={"state": only}, **given)


@alerts.command()
@case_argument
@revision_option
@note_option
@desk_options
def confirm(**given: Any) -> None:
    """Say that an alert is true. For alias and watchlist, this merges both players' accounts."""
    run("confirm", **given)


@alerts.command()
@case_argument
@revision_option
@note_option
@desk_options
def dismiss(**given: Any) -> None:
    """Reject an alert, so that it is never raised again."""
    run("dismiss", **given)


@alerts.command()
@case_argument
@revision_option
@note_option
@desk_options
def undo(**given: Any) -> None:
    """Open a confirmed or dismissed alert again, and part any accounts that it merged."""
    run("undo", **given)


@alerts.command()
@case_argument
@revision_option
@note_option
@desk_options
def allow(**given: Any) -> None:
    """Dismiss a pact or feeding alert, and let its players go easy on each other."""
    run("allow", **given)


@alerts.command()
@case_argument
@revision_option
@note_option
@desk_options
def disallow(**given: Any) -> None:
    """End what `allow` permitted. The alert stays dismissed until you `undo` it."""
    run("disallow", **given)


@alerts.command()
@case_argument
@note_option
@desk_options
def watch(**given: Any) -> None:
    """Watch those of an alert's players who are not yet watched or banned."""
    run("watch", **given)


@alerts.command()
@case_argument
@click.argument("note", metavar="TEXT")
@desk_options
def note(**given: Any) -> None:
    """Add a note to an alert."""
    run("note", **given)
