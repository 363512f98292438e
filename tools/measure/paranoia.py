"""The paper's method beside ours on cached Paranoia matches: python -m tools.measure.paranoia SET..."""

import click

from sidecar.lab.baselines.teams import VARIANTS, chi_squared
from sidecar.lab.collusion.sides import place
from sidecar.lab.recorded import read_matches
from sidecar.lab.report import Share
from sidecar.settings import AnalysisSettings
from tools.arena import dataset

SETTINGS = AnalysisSettings(include_bots=True, enabled=("collusion",))


def placed(recorded):
    match = max(read_matches([recorded.log], SETTINGS), key=lambda match: match.header.duration_s)
    truth = {slot: recorded.truth.by_name[person.name].side for slot, person in enumerate(match.people)}
    return place(match, truth, SETTINGS)


@click.command()
@click.argument("names", nargs=-1, required=True, type=click.Choice(["paranoia-fit", "paranoia-test"]))
def main(names):
    for name in names:
        games = [placed(recorded) for recorded in dataset.matches(name, cached_only=True)]
        click.echo(f"{name}: {len(games)} matches")
        for variant in (None, *VARIANTS) if games else ():
            shares = [game.paper[variant] if variant else game.ours for game in games]
            test = chi_squared([(share.hits, share.trials - share.hits) for share in shares])
            click.echo(f"  {variant or 'ours'}: {Share.pooled(shares)}, {test}")


if __name__ == "__main__":
    main()
