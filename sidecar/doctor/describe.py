"""Puts a survey in an admin's words: what the log holds, what that feeds, and what would give more."""

from collections.abc import Iterator

from sidecar.doctor.survey import Survey
from sidecar.events import Fire, Hurt, Input, Kill, Pickup, Purchase
from sidecar.settings import AnalysisSettings

_SHAPES_SHOWN = 3
_SOURCE_GAMES = ("tf2", "csgo", "css")
_LOGDETAIL_GAMES = ("csgo", "css", "cs2", "cstrike", "czero")


def describe(survey: Survey, settings: AnalysisSettings) -> Iterator[tuple[str, str]]:
    """Each row is a heading and a line of text."""
    part = " (a sample of a large log)" if survey.partial else ""
    yield "Log", f"{survey.dialect} dialect, game {survey.game}{part}"
    lines = survey.lines + survey.too_long
    share = (survey.lines - survey.unknown) * 1000 // lines / 10  # rounded down: 100% means every line
    yield "Lines", f"{share:g}% of {lines:,} understood"
    for shape, count in survey.shapes.most_common(_SHAPES_SHOWN):
        yield "", f"not understood, {count:,} like: {shape}"
    if survey.too_long:
        yield "", f"too long to read: {survey.too_long:,}"
    yield "Play", f"matches {survey.matches:,}, kills {survey.kinds[Kill]:,}"
    ids = len(survey.accounts)
    yield "Players", f"people {survey.people:,} ({ids:,} with a real id), bots {len(survey.bots):,}"
    yield "Stamps", "yes" if survey.stamped else "none, so time is estimated from the count of events"
    for name, evidence in _evidence(survey).items():
        if name not in settings.enabled:
            verdict = "switched off in analysis.enabled"
        elif not survey.people and survey.bots and not settings.include_bots:
            verdict = "no: only bots play here, and analysis.include_bots is off"
        else:
            verdict = f"yes, from {', '.join(evidence)}" if evidence else "no: the log has no fights"
        yield name.capitalize(), verdict
    for number, advice in enumerate(_advice(survey)):
        yield "" if number else "For more", advice


def _evidence(survey: Survey) -> dict[str, list[str]]:
    kinds = survey.kinds
    fights = _present({"kills": kinds[Kill], "hits": kinds[Hurt]})
    keys = _present({"input": kinds[Input] and survey.stamped})
    habits = _present(
        {
            "hit locations": survey.has_locations,
            "distances": survey.has_positions,
            "shots": kinds[Fire],
            "pickups": kinds[Pickup],
            "purchases": kinds[Purchase],
        }
    )
    return {
        "identity": fights + habits + keys if fights or keys else [],
        "collusion": fights,
        "skill": fights + keys,
    }


def _present(candidates: dict[str, int]) -> list[str]:
    return [name for name, count in candidates.items() if count]


def _advice(survey: Survey) -> Iterator[str]:
    game, kinds = survey.game, survey.kinds
    if not kinds[Hurt]:
        if game == "urbanterror":
            yield "`set g_loghits 1` logs every hit and where it landed"
        elif game in _LOGDETAIL_GAMES:
            yield "`mp_logdetail 3` logs every hit and where it landed"
        elif survey.dialect == "native" and kinds[Kill]:
            yield "write `hurt` events: there are several hits to each kill"
    if game == "tf2" and not (kinds[Hurt] and kinds[Fire]):
        yield "the SourceMod plugin Supplemental Stats 2 logs damage and shots"
    if survey.dialect == "quake3" and game == "openarena":
        yield "`sidecar tap install` adds movement, aim, hits and key input, unless the mod is only a QVM"
    if survey.dialect in ("quake3", "cod"):
        yield "`set g_logsync 1`, if not yet set, writes each line at once for `sidecar run`"
    elif game in _SOURCE_GAMES and survey.dialect != "native":
        yield "`sv_logflush 1`, if not yet set, writes each line at once for `sidecar run`"
    if survey.people > 2 * len(survey.accounts):
        yield "most people have no real id here, so they are known by name alone"
