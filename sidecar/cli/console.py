"""`sidecar console`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sidecar.cli import options

if TYPE_CHECKING:
    import asyncio


@click.command()
@options.broker_option
@click.option("--server", metavar="NAME", help="Show only this game server.")
@click.option("--host", metavar="ADDRESS", help="Where to listen. Beyond 127.0.0.1 it needs admin_token.")
@click.option("--port", type=options.PORT, metavar="PORT", help=options.CONSOLE_PORT_HELP)
@options.config_option
def console(
    broker: str | None, server: str | None, host: str | None, port: int | None, config: Path | None
) -> None:
    """Serve the web console for every server on a broker.

    Without --broker it listens to the broker that `sidecar run` starts on this machine. Ctrl-C ends it.
    """
    settings = options.settings_from(
        config, broker=broker, server=server, console={"host": host, "port": port}
    )

    from sidecar.bus import Address
    from sidecar.cli.loop import run_until_signalled
    from sidecar.console.web.site import Site

    address = Address.of(settings)

    async def serve(stop: "asyncio.Event") -> None:
        with closing(Site(settings, own_daemon=False)) as site:
            async with site.serving(address, settings.server if server else None):
                click.echo(site.announcement)
                if not settings.admin_token:
                    click.echo(
                        "It can only look. To decide, set the same admin_token for it and for the daemon."
                    )
                await stop.wait()

    run_until_signalled(serve)
