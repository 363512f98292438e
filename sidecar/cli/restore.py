"""`sidecar restore`."""

import time
from pathlib import Path

import click

from sidecar.cli.options import PATH, config_option, settings_from, state_option


@click.command()
@click.argument("file", type=PATH)
@click.option("--replace", is_flag=True, help="Overwrite a store that holds something, or is damaged.")
@state_option
@config_option
def restore(file: Path, replace: bool, state: str | None, config: Path | None) -> None:
    """Bring back what `sidecar backup` saved.

    Stop every daemon of this store first. At its next start, each learns the matches since the backup
    that its log still holds.
    """
    from sidecar.console.text import printable
    from sidecar.settings import state_of
    from sidecar.store.backup import restore_backup

    target = state_of(settings_from(config, state=state))
    done = restore_backup(file, target, replace=replace)
    made = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(done.made_at))
    lines = [f"Restored the backup of {made} into {target}. Matches: {done.matches:,}."]
    if done.wreck:
        lines.append(f"The damaged store is now {done.wreck}. It names players: delete it when all is well.")
    if done.erased_again:
        lines.append(f"Players erased since then, and now erased again: {done.erased_again}.")
    if not done.knew_erasures:
        lines.append("Anyone erased since then may be back: repeat `sidecar forget` for them.")
    lines.append(
        "Decisions and bans since then are lost. Later matches are read again from the log, if it has them."
    )
    click.echo("\n".join(map(printable, lines)))
