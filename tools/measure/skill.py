"""Our ratings against OpenSkill and TrueSkill: python -m tools.measure.skill LOG...

Each log is a community of its own game, rated with a rapid model that was fitted on the other logs.
It is a tool, and no part of `sidecar evaluate`, because only developers have the two libraries.
"""

from pathlib import Path

import click
import numpy as np
import trueskill
from openskill.models import PlackettLuce

from sidecar.analysis.skill.model import RapidModel
from sidecar.analysis.skill.train import fit
from sidecar.lab.skill.ratings import ORDERS, ordered_pairs, rating_histories
from sidecar.lab.skill.training import collect, dataset
from sidecar.settings import AnalysisSettings
from tools.build_skill_model import PORTABLE_PLAY

SETTINGS = AnalysisSettings()
RIVALS = {
    "OpenSkill": (PlackettLuce().rate, PlackettLuce().rating),
    "TrueSkill": (trueskill.TrueSkill().rate, trueskill.TrueSkill().create_rating),
}


def rival_forecasts(matches, order, rival, by_kind):
    """A rival learns from the very order that it is asked to foretell."""
    (rate, newcomer), table = RIVALS[rival], {}
    for match in matches:
        keys = [(player, by_kind and match.kind) for player in match.players]
        ratings = [table.get(key) or newcomer() for key in keys]
        yield [rating.mu for rating in ratings]
        merit = ORDERS[order](match.kills, match.deaths)
        rated = rate([[rating] for rating in ratings], ranks=[int((merit > own).sum()) for own in merit])
        table.update((key, after) for key, (after,) in zip(keys, rated, strict=True))


def accuracy(counts):
    right, pairs = counts.sum(axis=0).T
    return right / np.maximum(pairs, 1)


def margin(ours, theirs):
    """With its 95% interval, from resampling matches."""
    draws = np.random.default_rng(0).integers(len(ours), size=(2000, len(ours)))
    low, high = np.quantile([accuracy(ours[d]) - accuracy(theirs[d]) for d in draws], (0.025, 0.975), axis=0)
    spans = zip(accuracy(theirs), accuracy(ours) - accuracy(theirs), low, high, strict=True)
    return ", later ".join("{:.3f}, margin {:+.3f} ({:+.3f} to {:+.3f})".format(*span) for span in spans)


@click.command()
@click.argument("logs", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(logs):
    """LOGS are two or more, each of a different game."""
    games = [max(collect([log], SETTINGS), key=lambda game: len(game.examples)) for log in logs]
    data, communities = dataset(games, "play", None), []
    for n, (log, game) in enumerate(zip(logs, games, strict=True)):
        model = RapidModel(1, {"play": fit(data.examples.where(data.game != n), PORTABLE_PLAY)})
        communities.append(rating_histories([log], SETTINGS, model)[game.name].matches)
    for order in ORDERS:
        ours = np.concatenate([ordered_pairs(c, order, (match.ratings for match in c)) for c in communities])
        click.echo(
            "By {}, {} matches. Ours: early {:.3f}, later {:.3f}".format(order, len(ours), *accuracy(ours))
        )
        for rival in RIVALS:
            for by_kind in (False, True):
                theirs = [
                    ordered_pairs(c, order, rival_forecasts(c, order, rival, by_kind)) for c in communities
                ]
                tables = "a rating for each kind of mode" if by_kind else "one rating"
                click.echo(f"  {rival}, {tables}: early {margin(ours, np.concatenate(theirs))}")


if __name__ == "__main__":
    main()
