"""`sidecar train`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sidecar.cli.options import PATH, config_option, logs_argument, settings_from, state_option

if TYPE_CHECKING:
    from sidecar.lab.skill.examples import GameExamples
    from sidecar.lab.skill.training import Trained

_NAMES_SHOWN = 5


@click.group()
def train() -> None:
    """Fit a model to this server's own players."""


@train.command()
@logs_argument
@click.option("--labels", type=PATH, metavar="CSV", help="name,skill for each player; higher is better.")
@state_option
@config_option
def skill(logs: tuple[Path, ...], labels: Path | None, state: str | None, config: Path | None) -> None:
    """Fit the model that rates a player in their first minutes.

    Without --labels it learns from the long-run ratings of the regulars in these logs.
    A daemon may be running: it takes up the model between matches.
    """
    from sidecar.cli.progress import ReadingProgress
    from sidecar.console.text import printable
    from sidecar.lab.labels import read_labels
    from sidecar.lab.skill import training as skill_training
    from sidecar.lab.skill.examples import collect
    from sidecar.pipeline import AGGREGATES
    from sidecar.replay import expand_logs
    from sidecar.settings import state_of
    from sidecar.store import Store

    settings = settings_from(config, state=state)
    known = read_labels(labels) if labels else None
    logs = tuple(expand_logs(logs))
    with Store(state_of(settings), AGGREGATES) as store:
        state_cache = store.load()
        with ReadingProgress(logs) as progress:
            games = collect(logs, settings.analysis, state_cache, progress.update)
        trained = skill_training.train(games, known, state_cache)
        skill_training.save(store, state_cache, games, trained)
    for line in _report(games, trained, known or {}, str(state_of(settings))):
        click.echo(printable(line))


def _report(
    games: Sequence["GameExamples"], trained: Sequence["Trained"], labels: Mapping[str, float], state: str
) -> Iterator[str]:
    for each in trained:
        for source, figures in each.figures.items():
            yield f"{each.game}, from {source}: {each.people[source]} people, each rated unseen"
            yield from map(str, figures)
            yield f"  Over all samples: {each.contests[source]}."
            if each.contests[source].lost:
                yield "  The model in use is kept."
            elif source not in each.model.parts:
                yield "  No better than chance, so it is not used."
        yield f"Saved in {state}." if each.model.parts else "Nothing was saved."
    for name in sorted({game.name for game in games} - {each.game for each in trained}):
        yield f"{name}: too few people to learn from."
    if unseen := sorted(
        labels.keys() - {label for game in games for label in game.labelled(labels).values()}
    ):
        more = ", ..." if len(unseen) > _NAMES_SHOWN else ""
        yield f"Labelled, but not in the logs ({len(unseen)}): {', '.join(unseen[:_NAMES_SHOWN])}{more}"
