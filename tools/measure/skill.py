"""How well ratings foretell matches, and how honest sigma is: python -m tools.measure.skill LOG...

Each log is a community of its own game, rated with a rapid model that was fitted on the other logs.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import trueskill
from openskill.models import PlackettLuce

from sidecar.analysis.protocol import AnalysisResult
from sidecar.analysis.skill import SkillAnalysis, mode_kind
from sidecar.analysis.skill.model import RapidModel
from sidecar.analysis.skill.rating import RATINGS, standing
from sidecar.analysis.skill.train import fit
from sidecar.features.performance import Performance
from sidecar.lab.skill.examples import collect
from sidecar.lab.skill.shipped import PORTABLE_PLAY
from sidecar.lab.skill.training import lessons
from sidecar.pipeline import Pipeline
from sidecar.replay import drive
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache

SETTINGS = AnalysisSettings(period_s=7200, window_s=7200)
MIN_FIGHTS = 8
FIRST_MATCHES = 3
LONG_RUN_MATCHES = 30
INTERVAL_80 = 1.2816
ORDERS = {
    "kills": lambda kills, _: kills,
    "share of fights won": lambda kills, deaths: kills / (kills + deaths),
}
RIVALS = {
    "OpenSkill": (PlackettLuce().rate, PlackettLuce().rating),
    "TrueSkill": (trueskill.TrueSkill().rate, trueskill.TrueSkill().create_rating),
}


@dataclass
class Played:
    """A match's finishers, with what we believed of them before it."""

    kind: str
    players: list
    kills: np.ndarray
    deaths: np.ndarray
    believed: list


class Watcher(SkillAnalysis):
    def __init__(self, model):
        super().__init__(SETTINGS, model)
        self.played, self.careers = [], defaultdict(list)

    def conclude(self, lobby):
        header, kind, rows = lobby.header, mode_kind(lobby.header), super().estimate(lobby).rows
        rows = [row for row in rows if row.aggregate is RATINGS]
        sessions = {m.player.id: m.session for m in lobby.members if m.remembered}
        sessions = {
            player: session
            for player, session in sessions.items()
            if session.kills + session.deaths >= MIN_FIGHTS
        }
        if len(sessions) > 1:
            believed = [
                standing(lobby.state_cache, p, header.game, kind, header.date).belief()[0] for p in sessions
            ]
            kills, deaths = np.array([(session.kills, session.deaths) for session in sessions.values()]).T
            self.played.append(Played(kind, list(sessions), kills, deaths, believed))
        for row in rows:
            after = RATINGS.fold(
                lobby.state_cache.table(RATINGS, row.scope).get(row.key[0]), row.data, header
            )
            self.careers[row.scope, row.key[0]].append((after.belief(), row.data.results))
        return AnalysisResult(rows=rows)


def watch(log, model):
    watcher = Watcher(model)
    for _ in drive([log], Pipeline(SETTINGS, StateCache(), analyses=[watcher], periodic=False)):
        pass
    return watcher


def rival_forecasts(played, order, rival, by_kind):
    """A rival learns from the very order that it is asked to foretell."""
    (rate, newcomer), table = RIVALS[rival], {}
    for match in played:
        keys = [(player, by_kind and match.kind) for player in match.players]
        ratings = [table.get(key) or newcomer() for key in keys]
        yield [rating.mu for rating in ratings]
        merit = order(match.kills, match.deaths)
        rated = rate([[rating] for rating in ratings], ranks=[int((merit > own).sum()) for own in merit])
        table.update((key, after) for key, (after,) in zip(keys, rated, strict=True))


def tallies(played, order, forecasts):
    """By match: pairs put in the right order and pairs, with a newcomer in them and without."""
    seen, rows = Counter(), []
    for match, forecast in zip(played, map(np.array, forecasts), strict=True):
        merit = order(match.kills, match.deaths)
        new = np.array([seen[player] < FIRST_MATCHES for player in match.players])
        seen.update(match.players)
        ahead, early = merit[:, None] > merit, new[:, None] | new
        right = (np.sign(forecast[:, None] - forecast) + 1) / 2
        rows.append([(right[pairs].sum(), pairs.sum()) for pairs in (ahead & early, ahead & ~early)])
    return np.array(rows)


def accuracy(tally):
    right, pairs = tally.sum(axis=0).T
    return right / np.maximum(pairs, 1)


def margin(ours, theirs):
    """With its 95% interval, from resampling matches."""
    draws = np.random.default_rng(0).integers(len(ours), size=(2000, len(ours)))
    low, high = np.quantile([accuracy(ours[d]) - accuracy(theirs[d]) for d in draws], (0.025, 0.975), axis=0)
    spans = zip(accuracy(theirs), accuracy(ours) - accuracy(theirs), low, high, strict=True)
    return ", later ".join("{:.3f}, margin {:+.3f} ({:+.3f} to {:+.3f})".format(*span) for span in spans)


def coverage(careers, matches):
    """For each career, whether the interval after `matches` held what its later results alone say.

    Their own error is allowed for in three ways: by their scatter, by their weight, and not at all.
    """
    for career in (career for career in careers if len(career) >= matches + 5):
        mean, deviation = career[matches - 1][0]
        later = [
            (e.weight, e.values) for _, e in career[matches : matches + LONG_RUN_MATCHES] if e.weight > 0
        ]
        if len(later) > 1 and sum(weight for weight, _ in later) > 3:
            weights, values = np.array(later).T
            value = values.sum() / weights.sum()
            scatter = np.sum((values - weights * value) ** 2) / weights.sum() ** 2 / (1 - 1 / len(later))
            variances = deviation**2 + np.array([scatter, 1 / weights.sum(), 0])
            yield abs(mean - value) <= INTERVAL_80 * np.sqrt(variances)


def _report_order(logs, watchers, name, order):
    def tally(forecast):
        return [tallies(w.played, order, forecast(w.played)) for w in watchers]

    def each(tallied):
        shown = zip(logs, map(accuracy, tallied), strict=True)
        return "      " + ", ".join(f"{log.parent.name} {a:.3f}/{b:.3f}" for log, (a, b) in shown)

    ours = tally(lambda played: [match.believed for match in played])
    pooled = np.concatenate(ours)
    click.echo(f"Order by {name}: {len(pooled)} matches, pairs early and later {pooled.sum(axis=0)[:, 1]}")
    click.echo("  ours: early {:.3f}, later {:.3f}\n".format(*accuracy(pooled)) + each(ours))
    for rival in RIVALS:
        for by_kind in (False, True):
            theirs = tally(lambda played, r=rival, k=by_kind: rival_forecasts(played, order, r, k))
            tables = "a rating for each kind of mode" if by_kind else "one rating"
            click.echo(f"  {rival}, {tables}: early {margin(pooled, np.concatenate(theirs))}\n{each(theirs)}")


@click.command()
@click.argument("logs", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--without-wins", is_flag=True, help="Hide which team won, to see what that adds.")
def main(logs, without_wins):
    """LOGS are two or more, each of a different game."""
    games = [max(collect([log], AnalysisSettings()), key=lambda game: len(game.looks)) for log in logs]
    taught = lessons(games, "play", None)
    with patch.object(Performance, "team_scores", {} if without_wins else Performance.team_scores):
        watchers = [
            watch(log, RapidModel(1, {"play": fit(taught.examples.where(taught.game != n), PORTABLE_PLAY)}))
            for n, log in enumerate(logs)
        ]
    for name, order in ORDERS.items():
        _report_order(logs, watchers, name, order)
    careers = [career for watcher in watchers for career in watcher.careers.values()]
    for matches in (1, 3, 10, 30):
        if held := list(coverage(careers, matches)):
            scattered, claimed, bare = np.mean(held, axis=0)
            click.echo(
                f"80% interval after {matches} matches, {len(held)} careers: {scattered:.0%} "
                f"({claimed:.0%} by the results' own weight, {bare:.0%} with no allowance)"
            )


if __name__ == "__main__":
    main()
