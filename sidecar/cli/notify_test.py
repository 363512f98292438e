"""`sidecar notify-test`."""

from pathlib import Path

import click

from sidecar.cli import options
from sidecar.errors import SidecarError


@click.command("notify-test")
@options.config_option
def notify_test(config: Path | None) -> None:
    """Send a test message to Discord and the webhook.

    They are set by discord.url and webhook.url, in the settings file or the environment.
    """
    settings = options.settings_from(config)

    import asyncio

    from sidecar.notify import Outcome, hooks_in
    from sidecar.notify.delivery import try_hooks

    if not (hooks := hooks_in(settings)):
        raise SidecarError(
            "no hook is set: put discord.url or webhook.url in the file that --config names, "
            "or set SIDECAR_DISCORD__URL or SIDECAR_WEBHOOK__URL"
        )
    failures = []
    for name, result in asyncio.run(try_hooks(hooks, settings.server, settings.console.url)).items():
        if result.outcome == Outcome.DELIVERED:
            click.echo(f"{name}: delivered")
        else:
            failures.append(f"{name}.url did not take the test: {result.cause}")
    if failures:
        raise SidecarError("; ".join(failures))
