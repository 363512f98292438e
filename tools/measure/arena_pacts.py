"""Prints the pact figures of the cached arena matches: python -m tools.measure.arena_pacts [fit|test]

Each match starts from no knowledge, with the default settings and bots let in. Its alerts are kept in its
folder, and are used again until the code that judges pacts changes.
"""

import json
from pathlib import Path

import click

import sidecar
from sidecar.ids import digest
from sidecar.messages import Alert
from sidecar.replay.reading import read_events
from sidecar.settings import AnalysisSettings
from tests.support.play import messages_of
from tools.arena import dataset

SETTINGS = AnalysisSettings(include_bots=True, enabled=("collusion",))
_SOURCES = {
    "analysis/collusion": "pacts belief cliques expectation ledger opponents report restraint roster sides",
    "features": "sight fights",
    "pipeline": "casebook",
}


def code_version():
    root = Path(sidecar.__file__).parent
    files = [root / folder / f"{name}.py" for folder, names in _SOURCES.items() for name in names.split()]
    return digest(*(file.read_text() for file in files))


def alerts_of(recorded, version, fresh):
    kept = recorded.folder / f"pact-alerts-{version}.json"
    if fresh or not kept.exists():
        events = [event for batch in read_events([recorded.log]) for event in batch or ()]
        alerts = [
            {"names": sorted(player.name for player in a.players), "state": a.state, "t": a.t, "p": a.p}
            for a in messages_of(events, Alert, settings=SETTINGS)
            if a.kind == "pact"
        ]
        partial = kept.with_suffix(".partial")
        partial.write_text(json.dumps(alerts))
        partial.replace(kept)
    return json.loads(kept.read_text())


@click.command()
@click.argument("half", type=click.Choice(["fit", "test"]), default="test")
@click.option("--fresh", is_flag=True, help="Ignore the results that were kept.")
def main(half, fresh):
    """A pact is caught if its alert stands at the end. A false alert counts even if it was retracted."""
    version = code_version()
    click.echo("| Set | Matches | Pact alerted by the end | An innocent pair alerted at any time |")
    click.echo("|---|---|---|---|")
    for kind in ("pact-full", "pact-half", "honest"):
        matches = dataset.matches(f"{kind}-{half}", cached_only=True)
        caught = false = 0
        for recorded in matches:
            alerts = alerts_of(recorded, version, fresh)
            pacts = [sorted(pact.names) for pact in recorded.truth.pacts]
            states = [alert["state"] for alert in alerts if alert["names"] in pacts]
            caught += states[-1:] == ["open"]
            false += len(states) < len(alerts)
        click.echo(f"| `{kind}-{half}` | {len(matches)} | {'' if kind == 'honest' else caught} | {false} |")


if __name__ == "__main__":
    main()
