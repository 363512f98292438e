"""Rebuilds the shipped skill model: python -m tools.build_skill_model --help"""

from pathlib import Path

import click
from msgspec.structs import replace

from sidecar.analysis.skill.model import Part, RapidModel
from sidecar.analysis.skill.train import cross_validate, fit
from sidecar.errors import SidecarError
from sidecar.lab.labels import read_labels
from sidecar.lab.skill.training import MIN_TRAINING_PEOPLE, collect, dataset, figures
from sidecar.settings import AnalysisSettings

PORTABLE_PLAY = ("kills", "deaths", "damage", "head_hits", "under_fire", "suicides", "item_variety")
PORTABLE_INPUT = ("keys_held", "diagonal", "strafing")
"""Features that mean the same in every game. Rates of pressing, for one, change sign between games."""
OTHER_GAME_FLOOR = 2.0
"""Input labels come from one game. This much doubt is added for the rest, by judgement."""

_FILE = click.Path(path_type=Path)


def _play(logs: tuple[Path, ...]) -> Part:
    games = [game for game in collect(logs, AnalysisSettings()) if len(game.regulars) >= MIN_TRAINING_PEOPLE]
    data = dataset(games, "play", None)
    if data is None or len(games) < 2:
        raise SidecarError(f"leaving a game out needs two games with {MIN_TRAINING_PEOPLE} regulars each")
    believed = cross_validate(data.examples, data.game, PORTABLE_PLAY)
    for number, game in enumerate(games):
        click.echo(f"play, {game.name} left out, {len(game.regulars)} regulars")
        click.echo("\n".join(map(str, figures(data, *believed, number))))
    return fit(data.examples, PORTABLE_PLAY)


def _input(log: Path, labels: Path) -> Part:
    data = dataset(collect([log], AnalysisSettings()), "input", read_labels(labels))
    if data is None or data.people < MIN_TRAINING_PEOPLE:
        raise SidecarError(f"{log} needs input from {MIN_TRAINING_PEOPLE} labelled people")
    believed = cross_validate(data.examples, names=PORTABLE_INPUT)
    click.echo(f"input, people left out, {data.people} in all")
    click.echo("\n".join(map(str, figures(data, *believed))))
    part = fit(data.examples, PORTABLE_INPUT)
    return replace(
        part, calibration=replace(part.calibration, floor=part.calibration.floor + OTHER_GAME_FLOOR)
    )


@click.command()
@click.argument("logs", nargs=-1, required=True, type=_FILE)
@click.option("--input-log", required=True, type=_FILE, help="A native log with `input` events.")
@click.option("--labels", required=True, type=_FILE, help="name,skill for the people in it.")
@click.option("--out", required=True, type=_FILE)
def main(logs: tuple[Path, ...], input_log: Path, labels: Path, out: Path) -> None:
    """Fits the shipped model on LOGS of several games, and prints how it does on what it has not seen."""
    try:
        model = RapidModel(1, {"play": _play(logs), "input": _input(input_log, labels)})
    except SidecarError as error:
        raise click.ClickException(str(error)) from error
    out.write_bytes(model.encode() + b"\n")


if __name__ == "__main__":
    main()
