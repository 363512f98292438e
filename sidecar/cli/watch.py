"""`sidecar watch`."""

import io
import sys
from contextlib import suppress
from pathlib import Path

import click

from sidecar.cli.options import broker_option, config_option, settings_from, state_option


@click.command()
@broker_option
@click.option("--server", metavar="NAME", help="Show only this game server.")
@state_option
@config_option
def watch(broker: str | None, server: str | None, state: str | None, config: Path | None) -> None:
    """Show players and alerts, live.

    Without --broker it listens to the broker that `sidecar run` starts on this machine. If another user runs
    that, become that user and give the daemon's --state. Ctrl-C ends it.
    """
    import asyncio

    from sidecar.console import terminal
    from sidecar.mqtt import Address

    address = Address.of(settings_from(config, broker=broker, server=server, state=state))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a nickname may be outside the terminal's encoding
    # The default loop of Windows lacks add_reader, which the MQTT client needs.
    with suppress(KeyboardInterrupt), asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.run(terminal.watch(address, server))
