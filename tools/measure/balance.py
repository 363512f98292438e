"""Balanced teams against random ones, in the real engine: python -m tools.measure.balance

Each lobby of `skills-test` is watched for 30 s of a free-for-all, from an empty state. Its bots then play
two team deathmatches with the same map, slots and seed: one in the teams of `balance`, one in random teams.
"""

import random
import re
from itertools import combinations
from statistics import mean

import click
from msgspec.structs import replace
from scipy import stats

from sidecar.analysis.skill import SkillAnalysis
from sidecar.lab.skill.training import collect, train
from sidecar.matchmaking import Strength, balance, difficulty, ranked_levels, win_chance
from sidecar.pipeline import Pipeline
from sidecar.replay import read_events
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache
from tools.arena import dataset

WATCH_S = 30
MINUTES = 4
SETTINGS = AnalysisSettings(include_bots=True, enabled=("skill",))


def own_model():
    """As `sidecar train skill --labels` fits it, on other maps and personalities."""
    matches = dataset.matches("skills-fit")
    levels = {bot.name: bot.skill for recorded in matches for bot in recorded.truth.players}
    (trained,) = train(collect([recorded.log for recorded in matches], SETTINGS), levels)
    return trained.model


def watched(recorded, model):
    """What a request would be told of each bot, in the order of their slots."""
    pipeline = Pipeline(SETTINGS, StateCache(), analyses=[SkillAnalysis(SETTINGS, model)])
    for event in (event for batch in read_events([recorded.log]) for event in batch or ()):
        list(pipeline.feed([event]))
        ratings = {skill.player.name: skill for skill in pipeline.provisional_ratings().values()}
        if any(skill.t >= WATCH_S for skill in ratings.values()):
            return [Strength(ratings[name].rating, ratings[name].sigma) for name in recorded.truth.by_name]
    raise RuntimeError(f"nobody was rated in {recorded.log}")


def random_team(spec):
    return random.Random(f"teams {spec.seed}").sample(range(len(spec.players)), len(spec.players) // 2)


def lead(spec, red):
    """Red's kills of the other team less blue's, as a share of both."""
    players = [replace(p, side="red" if slot in red else "blue") for slot, p in enumerate(spec.players)]
    played = dataset.cached(replace(spec, players=tuple(players), mode="tdm", minutes=MINUTES))
    log = played.games_log.read_text().partition(" Exit: ")[0]
    kills = [(int(a), int(b)) for a, b in re.findall(r" Kill: (\d+) (\d+) ", log) if int(a) < len(players)]
    return mean(1 if a in red else -1 for a, b in kills if (a in red) != (b in red))


def level_gap(spec, red):
    return abs(sum(p.skill if slot in red else -p.skill for slot, p in enumerate(spec.players)))


def compare(title, pairs):
    ours, chance = zip(*pairs, strict=True)
    low, high = stats.ttest_rel(chance, ours).confidence_interval()
    click.echo(
        f"{title}: balanced {mean(ours):.3f}, random {mean(chance):.3f}, "
        f"closer by {mean(chance) - mean(ours):.3f} (95%: {low:.3f} to {high:.3f}), "
        f"in {sum(a < b for a, b in pairs)} of {len(pairs)}"
    )


@click.command()
@click.option("--pairs", type=click.IntRange(2), default=12, show_default=True)
@click.option("--shipped", is_flag=True, help="Use the shipped model, not one fitted on skills-fit.")
def main(pairs, shipped):
    model = None if shipped else own_model()
    margins, gaps, forecasts, misses = [], [], [], []
    for recorded in dataset.matches("skills-test", pairs):
        spec, players = recorded.truth, watched(recorded, model)
        slots = range(len(players))
        fair, drawn = balance(players).teams[0], random_team(spec)
        ours, chance = lead(spec, fair), lead(spec, drawn)
        p_red = win_chance([players[n] for n in drawn], [players[n] for n in slots if n not in drawn])
        click.echo(f"{spec.map}: balanced {ours:+.3f}, random {chance:+.3f} (red's chance was {p_red:.2f})")
        margins.append((abs(ours), abs(chance)))
        every_split = combinations(slots, len(fair))
        gaps.append((level_gap(spec, fair), mean(level_gap(spec, red) for red in every_split)))
        forecasts.append((p_red, (chance > 0) + (chance == 0) / 2))
        for bot, player in zip(spec.players, players, strict=True):
            misses.append(abs(difficulty(player, ranked_levels(5)).level - bot.skill))
    compare("Margin, as a share of kills", margins)
    compare("Gap in summed bot levels, against the mean of every split", gaps)
    click.echo(f"Random teams, Brier score of p_win: {mean((p - won) ** 2 for p, won in forecasts):.3f}")
    click.echo(
        f"Difficulty gives a bot its own level: {misses.count(0)} of {len(misses)}; "
        f"within one: {sum(miss <= 1 for miss in misses)}"
    )


if __name__ == "__main__":
    main()
