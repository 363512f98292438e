"""Puts a survey in an admin's words: what the log holds, what that feeds, and what would give more."""

from collections import Counter
from collections.abc import Iterator

from sidecar.doctor.survey import Contents, Survey
from sidecar.events import Fire, Hurt, Input, Kill, Pickup, Purchase
from sidecar.parsers import game_named, parser_named
from sidecar.replay import Reading
from sidecar.settings import AnalysisSettings

_SHAPES_SHOWN = 3


def describe(survey: Survey, settings: AnalysisSettings) -> Iterator[tuple[str, str]]:
    """Each row is a heading and a line of text."""
    census = survey.census
    part = " (a sample of a large log; replay counts all of it)" if survey.partial else ""
    game = game_named(survey.contents.game)
    title = "" if game.title == game.name else f" ({game.title})"
    yield "Log", f"{survey.parser or 'no known'} dialect, game {game.name}{title}{part}"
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
    if survey.parser:
        for advice in parser_named(survey.parser).advice(survey.contents.game):
            if advice.applies(survey.contents.kinds):
                yield advice.text
    if name := survey.contents.undecoded_name:
        yield f"set `encoding` to your players' code page, such as cp1252 or cp1251, for names like {name}"
    if survey.census.people > 2 * survey.census.verified:
        yield "most people have no real id here, so they are known by name alone"
