"""Measures the `smurf` alert on real logs: `python -m sidecar.lab.skill.smurfs LOG...`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from sidecar.analysis.skill.smurf import MIN_FIGHTS, NEW_FOR_MATCHES
from sidecar.lab.recorded import RecordedMatch, branched, play_again, read_matches
from sidecar.match.aggregates import ACCOUNTS
from sidecar.messages import Alert
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache

_SETTINGS = AnalysisSettings(enabled=("skill",))
_CUTS = (0.4, 0.55, 0.7, 0.85)
_REGULAR_MATCHES = 10


def measure(matches: Sequence[RecordedMatch]) -> dict[str, tuple[int, int]]:
    """For each kind of new account, how many drew an alert and how many there were.

    At each cut every regular comes back, one at a time, under a new name. They are ranked by their share
    of fights won before the cut, so neither the rating nor the matches on trial choose who is top.
    """
    state_cache, kills, deaths = StateCache(), Counter[str](), Counter[str]()
    cuts = {int(len(matches) * share) for share in _CUTS}
    trials: dict[str, list[bool]] = {"top quarter": [], "second quarter": [], "lower half": []}
    founders = {person.id for person in matches[0].people}
    for at, (_, steps) in enumerate(play_again(matches, _SETTINGS, state_cache), start=1):
        for row in (row for step in steps if step.record for row in step.record.rows):
            if row.aggregate is ACCOUNTS:
                kills[row.key[0]] += getattr(row.data, "kills", 0)
                deaths[row.key[0]] += getattr(row.data, "deaths", 0)
        if at not in cuts:
            continue
        accounts = state_cache.table(ACCOUNTS).states
        regulars = [player for (player, _), each in accounts.items() if each.matches >= _REGULAR_MATCHES]
        regulars.sort(key=lambda player: (-kills[player] / max(kills[player] + deaths[player], 1), player))
        for place, player in enumerate(regulars):
            if (caught := _returning(player, matches[at:], state_cache)) is not None:
                trials[list(trials)[min(4 * place // len(regulars), 2)]].append(caught)
    newcomers = {player for player in kills if kills[player] + deaths[player] >= MIN_FIGHTS} - founders
    accused = _accused(case.alert for case in state_cache.cases.values())
    found = {kind: (sum(each), len(each)) for kind, each in trials.items()}
    return {"newcomers": (len(accused), len(newcomers)), **found}


def _returning(player: str, future: Sequence[RecordedMatch], known: StateCache) -> bool | None:
    """None if they never played again."""
    own = [match for match in future if match.slot_of(player) is not None][:NEW_FOR_MATCHES]
    if not own:
        return None
    alias = next(person for person in own[0].people if person.id == player).disguised("smurf").id
    played = play_again((match.disguised("smurf", {player}) for match in own), _SETTINGS, branched(known))
    return alias in _accused(case.alert for _, steps in played for step in steps for case in step.cases)


def _accused(alerts: Iterable[Alert]) -> set[str]:
    return {alert.players[0].id for alert in alerts if alert.kind == "smurf"}


@click.command()
@click.argument("logs", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(logs: tuple[Path, ...]) -> None:
    """Each log is one server's history."""
    for log in logs:
        matches = list(read_matches([log], _SETTINGS))
        found = measure(matches) if matches else {}
        shares = (f"{kind} {alerts} of {accounts}" for kind, (alerts, accounts) in found.items())
        click.echo(", ".join([f"{log}: {len(matches)} matches", *shares]))


if __name__ == "__main__":
    main()
