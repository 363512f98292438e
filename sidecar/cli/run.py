"""`sidecar run`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sidecar.cli import options

if TYPE_CHECKING:
    import asyncio

    from sidecar.mqtt import Address
    from sidecar.settings import Settings


@click.command()
@click.argument("logs", nargs=-1, required=True, metavar="LOG...")
@options.server_option
@options.broker_option
@options.embedded_port_option
@options.console_port_option
@options.no_console_option
@options.state_option
@options.config_option
def run(
    logs: tuple[str, ...], config: Path | None, console_port: int | None, no_console: bool, **flags: object
) -> None:
    """Follow live logs, publish over MQTT, and serve the web console.

    LOG is a file, a folder, a quoted glob, - for stdin, udp://HOST:PORT or http://HOST:PORT.

    Without --broker, an embedded one starts on loopback. Each of several logs is a server of its own,
    and NAME=LOG names it.
    """
    console = {"port": console_port, "enabled": False if no_console else None}
    settings = options.settings_from(config, console=console, **flags)

    from sidecar.cli.garbage import seldom_collecting
    from sidecar.cli.loop import run_until_signalled

    with seldom_collecting():
        run_until_signalled(lambda stop: _serve(logs, settings, stop))


async def _serve(logs: tuple[str, ...], settings: "Settings", stop: "asyncio.Event") -> None:
    import asyncio
    import gc
    from contextlib import nullcontext

    from sidecar.console.web.site import Site
    from sidecar.daemon import serve
    from sidecar.daemon.names import name_servers

    servers = name_servers(logs, settings.server)
    site = Site(settings, own_daemon=True) if settings.console.enabled else None
    broker: asyncio.Future[Address] = asyncio.get_running_loop().create_future()

    def ready(address: "Address") -> None:
        gc.freeze()  # the modules and the loaded knowledge: searching them would hold up a match's messages
        broker.set_result(address)
        if site:
            click.echo(site.announcement)
        if not settings.broker:
            _say_how_to_subscribe(address)

    async with site.beside_daemon(broker, *servers) if site else nullcontext():
        await serve(
            logs,
            settings,
            stop=stop,
            ready=ready,
            console_url=site.address if site else None,
        )


def _say_how_to_subscribe(address: "Address") -> None:
    click.echo(
        f"The embedded broker listens on {address}. In another terminal, run either of:\n"
        f"  sidecar watch --broker {address}\n"
        f'  mosquitto_sub -h {address.host} -p {address.port} -t "sidecar/#" -v\n'
        "The second shows ratings and status. For alerts, log in as admin with what `sidecar token` prints."
    )
