"""`sidecar asyncapi`."""

import click


@click.command()
def asyncapi() -> None:
    """Print the MQTT topics and requests as an AsyncAPI 3 document."""
    import json

    from sidecar.daemon.asyncapi import document

    click.echo(json.dumps(document(), indent=2))
