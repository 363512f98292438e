"""Puts a survey in an admin's words: what the log holds, what that feeds, and what would give more."""

from collections import Counter
from collections.abc import Iterator

from sidecar.doctor.survey import Contents, Survey
from sidecar.events import Fire, Hurt, Input, Kill, Pickup, Purchase
from sidecar.replay import Reading
from sidecar.settings import AnalysisSettings

_SHAPES_SHOWN = 3
_SOURCE_GAMES = (
    "tf2",
    "csgo",
    "cs2",
    "css",
    "dods",
    "hl2dm",
    "hl1mp",
    "left4dead",
    "left4dead2",
    "insurgency",
    "doi",
)
_LOGDETAIL_GAMES = ("csgo", "css", "cs2", "cstrike", "czero")


def describe(survey: Survey, settings: AnalysisSettings) -> Iterator[tuple[str, str]]:
    """Each row is a heading and a line of text."""
    census = survey.census
    part = " (a sample of a large log; replay counts all of it)" if survey.partial else ""
    yield "Log", f"{survey.parser} dialect, game {survey.contents.game}{part}"
    yield from _lines(survey.readings)
    for fault in survey.faults:
        yield "", f"PROBLEM: {fault}"
    yield from census.rows()
    yield (
        "Stamps",
        "yes" if survey.contents.stamped else "none, so time is estimated from the count of events",
    )
    for name, evidence in _evidence(survey.contents).items():
        if name not in settings.enabled:
            verdict = "switched off in analysis.enabled"
        elif not census.people and census.bots and not settings.include_bots:
            verdict = "no: only bots play here, and analysis.include_bots is off"
        else:
            verdict = f"yes, from {', '.join(evidence)}" if evidence else "no: the log has no fights"
        yield name.capitalize(), verdict
    for number, advice in enumerate(_advice(survey)):
        yield "" if number else "For more", advice


def _lines(readings: list[Reading]) -> Iterator[tuple[str, str]]:
    too_long = sum(reading.skipped for reading in readings)
    lines = sum(reading.lines for reading in readings) + too_long
    understood = sum(reading.lines - reading.unknown for reading in readings)
    share = understood * 1000 // lines / 10  # rounded down: 100% means every line
    yield "Lines", f"{share:g}% of {lines:,} understood"
    shapes = sum((reading.shapes for reading in readings), Counter[str]())
    for shape, count in shapes.most_common(_SHAPES_SHOWN):
        yield "", f"not understood, {count:,} like: {shape}"
    if too_long:
        yield "", f"too long to read: {too_long:,}"


def _evidence(contents: Contents) -> dict[str, list[str]]:
    kinds = contents.kinds
    fights = _present({"kills": kinds[Kill], "hits": kinds[Hurt]})
    keys = _present({"input": kinds[Input] and contents.stamped})
    habits = _present(
        {
            "hit locations": contents.has_locations,
            "distances": contents.has_positions,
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
    game, kinds = survey.contents.game, survey.contents.kinds
    if not kinds[Hurt]:
        if game == "urbanterror":
            yield "`set g_loghits 1` logs every hit and where it landed"
        elif game in _LOGDETAIL_GAMES:
            yield "`mp_logdetail 3` logs every hit and where it landed"
        elif survey.parser == "native" and kinds[Kill]:
            yield "write `hurt` events: there are several hits to each kill"
    if game == "tf2" and not (kinds[Hurt] and kinds[Fire]):
        yield "the SourceMod plugin Supplemental Stats 2 logs damage and shots"
    if survey.parser == "quake3" and game == "openarena":
        yield "`sidecar tap install` adds movement, aim, hits and key input, unless the mod is only a QVM"
    if survey.parser in ("quake3", "cod"):
        setting = "g_logFileSync" if game in ("tremulous", "unvanquished") else "g_logsync"
        yield f"`set {setting} 1`, if not yet set, writes each line at once for `sidecar run`"
    elif game in _SOURCE_GAMES and survey.parser != "native":
        yield "`sv_logflush 1`, if not yet set, writes each line at once for `sidecar run`"
    if survey.census.people > 2 * survey.census.verified:
        yield "most people have no real id here, so they are known by name alone"
