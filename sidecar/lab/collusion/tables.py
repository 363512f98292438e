"""Prints a collusion evaluation as tables and sentences, which name no player."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from math import inf, isinf

from rich.table import Table

from sidecar.lab.baselines.teams import VARIANTS, chi_squared
from sidecar.lab.collusion import evaluation as measured
from sidecar.lab.collusion.evaluation import COMPARED, CollusionEvaluation, OperatingPoint
from sidecar.lab.report import Share, new_table, too_few
from sidecar.replay.findings import SURE_OF_SIDES

_METHODS = ("Ours", "Paper", "Paper, mended")
_BANDS = (0.0, 0.1, 0.5, 0.9, inf)


def report(evaluation: CollusionEvaluation, points: Sequence[OperatingPoint]) -> Iterator[Table | str]:
    yield from _sides(evaluation)
    yield from _confidence(evaluation)
    yield from _staged(evaluation)
    yield from _untouched(evaluation)
    if evaluation.staged or evaluation.untouched.matches >= measured.MIN_UNTOUCHED:
        yield f"The paper's method accuses a pair that shares a factor. Mended, it is {COMPARED[1]}."
    if points:
        table = new_table("\nBy sensitivity", "Setting", *(f"{point.sensitivity:g}" for point in points))
        table.add_row("Alerts per 100", *(f"{point.alerts_per_100:.1f}" for point in points))
        for scenario in evaluation.staged:
            table.add_row(scenario.title, *(f"{point.caught[scenario].percent:.0f}%" for point in points))
        yield table


def _sides(evaluation: CollusionEvaluation) -> Iterator[Table | str]:
    if not evaluation.sides:
        yield too_few("Hidden teams", "team matches", evaluation.team_matches, measured.MIN_TEAM_MATCHES)
        return
    moments = ["End" if isinf(after_s) else f"{after_s:.0f} s" for after_s in evaluation.sides]
    title = f"Hidden teams: % of players placed rightly in {evaluation.team_matches} matches"
    table = new_table(title, "Method", *moments, "p")
    paired = (Share.pooled(placed.ours_paired for placed in each) for each in evaluation.sides.values())
    table.add_row("Ours, on the right side", *(f"{share.percent:.0f}" for share in paired))
    for variant in (None, *VARIANTS):
        shares = {
            after_s: [placed.paper[variant] if variant else placed.ours for placed in each]
            for after_s, each in evaluation.sides.items()
        }
        p = chi_squared([(share.hits, share.trials - share.hits) for share in shares[inf]]).p
        better = Share.pooled(shares[inf]).percent > 50
        table.add_row(
            f"Paper: {variant}" if variant else "Ours",
            *(f"{Share.pooled(each).percent:.0f}" for each in shares.values()),
            "-" if not better else "<.001" if p < 0.001 else f"{p:.3f}",
        )
    yield table
    yield (
        "The first row pairs each team with the group that fits it best. The others follow the paper's "
        "stricter rule, and p is its chi-squared test at the end, for methods that beat a coin.\n"
    )


def _confidence(evaluation: CollusionEvaluation) -> Iterator[Table | str]:
    untouched, modes = evaluation.untouched, {}
    for teams, name, needed in (
        (True, "Team matches", measured.MIN_TEAM_MATCHES),
        (False, "Free-for-alls", measured.MIN_FREE_FOR_ALLS),
    ):
        if len(untouched.confidences[teams]) >= needed:
            modes[name] = untouched.confidences[teams]
        else:
            yield too_few("Confidence in sides", name.lower(), len(untouched.confidences[teams]), needed)
    table = new_table("Confidence that there are sides", "Confidence", *modes)
    for low, high in pairwise(_BANDS):
        shares = (Share.of(low <= each < high for each in chain(*matches)) for matches in modes.values())
        table.add_row(f"Estimates from {low:g} to {min(high, 1):g}", *map(str, shares))
    for when, start in (("at the end", -1), ("at any time", 0)):
        shares = (
            Share.of(max(said[start:]) > SURE_OF_SIDES for said in matches) for matches in modes.values()
        )
        table.add_row(f"Matches over {SURE_OF_SIDES:g} {when}", *map(str, shares))
    if modes:
        yield table
    if untouched.switchers.trials >= measured.MIN_SWITCHERS:
        yield f"Players who changed teams and were placed with their new one: {untouched.switchers}."
    yield ""


def _staged(evaluation: CollusionEvaluation) -> Iterator[Table | str]:
    table = new_table("Staged cheating: cases caught", "Staging", *_METHODS)
    for scenario, staged in evaluation.staged.items():
        caught = staged.caught
        table.add_row(f"{scenario.title}, in one match", str(caught.after[0]), *map(str, staged.paper))
        if staged.paper:
            table.add_row("  with nothing staged", "", *map(str, staged.paper_unstaged))
        for matches in (n for n in (3, 5, 10) if n <= scenario.matches):
            table.add_row(f"  after {matches} matches", str(caught.after[matches - 1]))
        table.add_row("  someone else accused", str(caught.bystanders))
    if evaluation.staged:
        yield table
    for scenario, pairs in evaluation.pairs.items():
        if scenario not in evaluation.staged:
            wanted = scenario.eligible.wanted.format(scenario.matches)
            yield too_few(scenario.title, wanted, pairs, measured.MIN_PAIRS)


def _untouched(evaluation: CollusionEvaluation) -> Iterator[Table | str]:
    untouched = evaluation.untouched
    alerts, matches = untouched.alerts, untouched.matches
    if matches < measured.MIN_UNTOUCHED:
        yield too_few("False alerts", "matches", matches, measured.MIN_UNTOUCHED)
        yield f"Alerts on the matches as they were played: {alerts.total()}."
    else:
        table = new_table(f"\nAlerts per 100 untouched matches, in {matches}", "Kind", *_METHODS)
        counts = (alerts.total(), *evaluation.paper_accused.values())
        table.add_row("All kinds", *(f"{100 * count / matches:.1f} ({count})" for count in counts))
        for kind, count in sorted(alerts.items()):
            table.add_row(f"  {kind}", f"{100 * count / matches:.1f} ({count})")
        yield table
        yield f"The setting allows {evaluation.settings.false_alerts_per_100_matches:g}."
    if alerts:
        yield "An alert on untouched play may be true: `sidecar replay` shows those that stay open."
