"""`sidecar run`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sidecar.cli import options

if TYPE_CHECKING:
    from sidecar.bus import Address


@click.command()
@click.argument("logs", nargs=-1, required=True, metavar="LOG...")
@options.server_option
@options.broker_option
@options.embedded_port_option
@options.state_option
@options.config_option
def run(logs: tuple[str, ...], config: Path | None, **flags: object) -> None:
    """Follow live logs and publish over MQTT.

    LOG is a file, a folder, a quoted glob, - for stdin, udp://HOST:PORT or http://HOST:PORT.

    Without --broker, an embedded one starts on loopback. Each of several logs is a server of its own.
    """
    settings = options.settings_from(config, **flags)

    from sidecar.cli.loop import run_until_signalled
    from sidecar.daemon import serve

    ready = None if settings.broker else _say_how_to_subscribe
    run_until_signalled(lambda stop: serve(logs, settings, stop=stop, ready=ready))


def _say_how_to_subscribe(address: "Address") -> None:
    click.echo(
        f"The embedded broker listens on {address}. In another terminal, run either of:\n"
        f"  sidecar watch --broker {address}\n"
        f"  mosquitto_sub -h {address.host} -p {address.port} -t 'sidecar/#' -v"
    )
