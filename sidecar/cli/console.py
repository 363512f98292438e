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
@click.option("--host", metavar="ADDRESS", help="Where to listen. By default, 127.0.0.1.")
@click.option("--port", type=options.PORT, metavar="PORT", help=options.CONSOLE_PORT_HELP)
@options.state_option
@options.config_option
def console(
    broker: str | None,
    server: str | None,
    host: str | None,
    port: int | None,
    state: str | None,
    config: Path | None,
) -> None:
    """Serve the web console for every server on a broker.

    Without --broker it listens to the broker that `sidecar run` starts on this machine. It finds the owner's
    token there, or else in --state. Ctrl-C ends it.
    """
    settings = options.settings_from(
        config, broker=broker, server=server, state=state, console={"host": host, "port": port}
    )

    from sidecar.cli.loop import run_until_signalled
    from sidecar.console.web.site import Site
    from sidecar.mqtt import Address

    address = Address.of(settings)
    key = address.found_key()
    folder = Path(key.folder) if key and key.folder else None

    async def serve(stop: "asyncio.Event") -> None:
        with closing(Site(settings, own_daemon=False, folder=folder)) as site:
            async with site.serving(address, settings.server if server else None):
                click.echo(site.announcement)
                await stop.wait()

    run_until_signalled(serve)
