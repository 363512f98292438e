"""The figures of `teams`: python -m tools.measure.sides reliability LOG... | arena SET..."""

import gzip
import time
from collections import defaultdict
from pathlib import Path

import click
import numpy as np

from sidecar.analysis.protocol import AnalysisResult
from sidecar.analysis.teams.analysis import infer_teams
from sidecar.analysis.teams.params import TeamsParams
from sidecar.features.engagements import Engagements
from sidecar.messages import Teams
from sidecar.replay.reading import read_events
from tests.support.play import messages_of
from tests.support.tapped import events_of
from tools.arena import dataset

EDGES = (0.1, 0.3, 0.5, 0.7, 0.9)
MIN_KILLS = 20


class Recorder:
    """An analysis that keeps, for each match, whether its mode has teams and every estimate of sides."""

    extractors, aggregates = (Engagements,), ()

    def __init__(self):
        self.matches, self.costs, self._ticks = [], [], []

    def estimate(self, lobby):
        began = time.thread_time()
        self._ticks.append(infer_teams(lobby, TeamsParams(), final=False))
        self.costs.append(time.thread_time() - began)
        return AnalysisResult()

    def conclude(self, lobby):
        said = [*self._ticks, infer_teams(lobby, TeamsParams(), final=True)]
        said = [teams for teams in said if teams and len(teams.mentions()) >= 4]
        if said and sum(member.session.kills for member in lobby.members) >= MIN_KILLS:
            self.matches.append((lobby.header.has_teams, said))
        self._ticks = []
        return AnalysisResult()


@click.group()
def main():
    pass


@main.command()
@click.argument("logs", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def reliability(logs):
    """How often an estimate of each confidence came from a team mode, were both modes as common."""
    recorder, by_mode = Recorder(), defaultdict(list)
    for log in logs:
        events = [event for batch in read_events([log]) for event in batch or ()]
        messages_of(events, Teams, analyses=[recorder])
    for has_teams, said in recorder.matches:
        by_mode[has_teams].append([teams.confidence for teams in said])
    for mode, name in ((True, "team"), (False, "free-for-all")):
        matches = by_mode[mode]
        last, ever = (sum(pick(said) > 0.9 for said in matches) for pick in (lambda said: said[-1], max))
        click.echo(f"{len(matches)} {name} matches; over 0.9: {last} at the end, {ever} at some time")
    team, free = (np.concatenate(by_mode[mode]) for mode in (True, False))
    for band, start in enumerate((0.0, *EDGES)):
        a, b = (values[np.digitize(values, EDGES) == band] for values in (team, free))
        weight = len(a) / len(team) + len(b) / len(free)
        if weight:
            said, right = (a.sum() / len(team) + b.sum() / len(free)) / weight, len(a) / len(team) / weight
            click.echo(
                f"from {start}: {len(a)} team, {len(b)} free-for-all, said {said:.2f}, was {right:.2f}"
            )
    click.echo(f"ms a tick, median and 99th percentile: {np.percentile(recorder.costs, [50, 99]) * 1e3}")


@main.command()
@click.argument("sets", nargs=-1, required=True)
def arena(sets):
    """A player is right when most others in their group are real team-mates. Uses cached matches only."""
    for name in sets:
        for recorded in dataset.matches(name, cached_only=True):
            recorder = Recorder()
            events = events_of(gzip.decompress(recorded.log.read_bytes()))
            messages_of(events, Teams, analyses=[recorder], periodic=False)
            last, truth = recorder.matches[-1][1][-1], recorded.truth.by_name
            groups = [[truth[player.name].side for player in group] for group in last.groups]
            right = sum(2 * (g.count(side) - 1) > len(g) - 1 for g in groups for side in g if side)
            found = f"{len(groups)} groups, {right} of {len(truth)} right, confidence {last.confidence}"
            click.echo(f"{name} {recorded.truth.map}: {found}")


if __name__ == "__main__":
    main()
