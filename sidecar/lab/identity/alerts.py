"""Measures the `account-sharing` and `watchlist` alerts on real logs. docs/figures.md gives the command."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from sidecar.analysis.identity.alerts_watchlist import WATCHLIST_P
from sidecar.errors import SidecarError
from sidecar.lab.identity.sharing import SETTINGS, SharingResult, measure_sharing
from sidecar.lab.identity.trials import learn
from sidecar.lab.identity.watchlist import WATCHED, Newcomer, newcomers
from sidecar.lab.recorded import read_matches
from sidecar.lab.report import Share

_RESAMPLES = 2000


def describe_sharing(results: Sequence[SharingResult]) -> str:
    swapped = _share([caught for result in results for caught in result.swapped])
    named = _share([right for result in results for right in result.named])
    borrowed = _share([caught for result in results for caught in result.borrowed])
    false, matches = sum(r.false_alerts for r in results), sum(r.matches for r in results)
    return (
        f"swapped accounts caught {swapped}, rightly named {named}, borrowed accounts caught {borrowed}; "
        f"{false} alerts in {matches} untouched matches"
    )


def describe_watchlist(found: Sequence[Newcomer], threshold: float = WATCHLIST_P) -> str:
    """Where fewer than 20 could be watched, a newcomer counts for that much less."""
    if not found:
        return "too few players"
    by_person: defaultdict[str, list[tuple[bool, float]]] = defaultdict(list)
    for newcomer in found:
        by_person[newcomer.person].append((newcomer.as_stranger >= threshold, newcomer.watched / WATCHED))
    totals = np.array([np.sum(each, axis=0) for each in by_person.values()])
    false, exposed = totals.sum(axis=0)
    # One person's newcomers are much alike, so it is people who are resampled.
    drawn = totals[np.random.default_rng(0).integers(len(totals), size=(_RESAMPLES, len(totals)))].sum(axis=1)
    low, high = np.quantile(1000 * drawn[:, 0] / drawn[:, 1], [0.025, 0.975])
    interval = f" (95%: {low:.1f} to {high:.1f})" if false else ""
    caught = _share([n.as_watched >= threshold for n in found if n.as_watched is not None])
    return (
        f"{false:.0f} false alerts on {len(found)} newcomers from {len(totals)} people, "
        f"{1000 * false / exposed:.1f} per 1,000{interval}; watched players caught {caught}"
    )


def _share(outcomes: Sequence[bool]) -> str:
    return str(Share.of(outcomes)) if outcomes else "not measured"


@click.command()
@click.argument("logs", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--swaps", default=25, type=click.IntRange(min=1), help="About how many to try in each log.")
@click.option("--seed", default=0, help="Chooses who is swapped.")
def main(logs: Sequence[Path], swaps: int, seed: int) -> None:
    """Measure the alerts on LOGS, one for each community."""
    results, found = [], []
    for path in logs:
        try:
            results.append(measure_sharing(list(read_matches([path], SETTINGS)), swaps, seed))
            own = list(newcomers(learn(path)))
        except SidecarError as error:
            raise click.UsageError(str(error)) from error
        found += own
        click.echo(f"{path}\n  account-sharing: {describe_sharing(results[-1:])}")
        click.echo(f"  watchlist: {describe_watchlist(own)}")
    click.echo(
        f"All\n  account-sharing: {describe_sharing(results)}\n  watchlist: {describe_watchlist(found)}"
    )


if __name__ == "__main__":
    main()
