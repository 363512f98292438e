"""`sidecar export`."""

from pathlib import Path

import click

from sidecar.cli.options import config_option, existing_state, settings_from, state_option


@click.command()
@click.argument("player", metavar="ID")
@state_option
@config_option
def export(player: str, state: str | None, config: Path | None) -> None:
    """Print all that is stored about a player, as JSON.

    An ID is a player's id, or their GUID or SteamID in any spelling.
    """
    import json

    from sidecar.errors import SidecarError
    from sidecar.store import Store

    with Store(existing_state(settings_from(config, state=state)), []) as store:
        document = store.export(player)
    if len(document["accounts"]) == 1 and not any(
        value for name, value in document.items() if name not in ("format", "player", "accounts")
    ):
        raise SidecarError(f"nothing is stored about {player}: give an id, a GUID or a SteamID, not a name")
    text = json.dumps(document, indent=2, ensure_ascii=False)
    # A nickname may hold characters that steer a terminal, which JSON does not have to escape.
    click.echo("".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text).encode())
