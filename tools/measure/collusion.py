"""Sides and pacts in the arena's cached bot matches: python -m tools.measure.collusion sides|pacts SET...

Each match starts with nothing known, with the default settings and bots let in.
"""

import click

from sidecar.lab.baselines.teams import VARIANTS, chi_squared
from sidecar.lab.collusion.sides import place
from sidecar.lab.recorded import read_matches
from sidecar.lab.report import Share
from sidecar.messages import Alert
from sidecar.replay.reading import read_events
from sidecar.settings import AnalysisSettings
from tests.support.play import messages_of
from tools.arena import dataset

SETTINGS = AnalysisSettings(include_bots=True, enabled=("collusion",))
_sets_argument = click.argument("sets", nargs=-1, required=True, type=click.Choice(list(dataset.SIZES)))


@click.group()
def main():
    pass


@main.command()
@_sets_argument
def sides(sets):
    """The players placed rightly by our method and by the paper's, in the paranoia, tdm and ctf sets."""
    for name in sets:
        games = []
        for recorded in dataset.matches(name, cached_only=True):
            match = max(read_matches([recorded.log], SETTINGS), key=lambda match: match.header.duration_s)
            truth = {
                slot: recorded.truth.by_name[person.name].side for slot, person in enumerate(match.people)
            }
            games.append(place(match, truth, SETTINGS))
        click.echo(f"{name}: {len(games)} matches")
        for variant in (None, *VARIANTS) if games else ():
            shares = [game.paper[variant] if variant else game.ours for game in games]
            test = chi_squared([(share.hits, share.trials - share.hits) for share in shares])
            click.echo(f"  {variant or 'ours'}: {Share.pooled(shares)}, {test}")


@main.command()
@_sets_argument
def pacts(sets):
    """A pact is caught if its alert stands at the end. A false alert counts even if it was retracted."""
    for name in sets:
        matches, caught, false = dataset.matches(name, cached_only=True), 0, 0
        for recorded in matches:
            events = [event for batch in read_events([recorded.log]) for event in batch or ()]
            alerts = [
                alert for alert in messages_of(events, Alert, settings=SETTINGS) if alert.kind == "pact"
            ]
            staged = [set(pact.names) for pact in recorded.truth.pacts]
            states = [alert.state for alert in alerts if {player.name for player in alert.players} in staged]
            caught += states[-1:] == ["open"]
            false += len(states) < len(alerts)
        click.echo(
            f"{name}: {len(matches)} matches, {caught} pacts caught, {false} with an innocent pair accused"
        )


if __name__ == "__main__":
    main()
