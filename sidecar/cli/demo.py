"""`sidecar demo`."""

import math

import click

from sidecar.cli import options


def _finite(_context: click.Context, _option: click.Parameter, speed: float) -> float:
    if not (math.isfinite(speed) and speed > 0):
        raise click.BadParameter("give a number above 0, such as 20")
    return speed


@click.command()
@click.option(
    "--speed",
    type=float,
    default=24,
    show_default=True,
    callback=_finite,
    metavar="TIMES",
    help="How much faster than it was played.",
)
@click.option(
    "--embedded-port",
    type=options.PORT,
    default=0,
    metavar="PORT",
    help="The embedded broker's port. By default, a free one.",
)
@options.console_port_option
@options.no_console_option
@click.option("--stay", is_flag=True, help="Keep running after the recording ends, until Ctrl-C.")
def demo(speed: float, embedded_port: int, console_port: int | None, no_console: bool, stay: bool) -> None:
    """See it work, in a minute, on a recording of bots.

    It needs no game, broker or settings, and keeps nothing. It ends by itself, once nobody is looking at
    its web console.
    """
    from sidecar.cli.logs import configure_logging
    from sidecar.cli.loop import run_until_signalled
    from sidecar.demo.show import run_demo
    from sidecar.settings.model import ConsoleSettings

    configure_logging("warning")
    console = ConsoleSettings(enabled=not no_console, port=console_port)
    run_until_signalled(
        lambda interrupted: run_demo(interrupted, speed=speed, port=embedded_port, console=console, stay=stay)
    )
