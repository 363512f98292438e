"""Reads logs for the tests, and checks the promises that every parser makes about its events."""

from codecs import BOM_UTF8
from collections import Counter
from pathlib import Path

from sidecar import events
from sidecar.parsers import Reader

ODD = Path(__file__).parent / "odd"
REPORTED = ODD.with_name("reported")
SAMPLES = [*sorted(ODD.glob("*.log")), *sorted(REPORTED.glob("*.log"))]


def lines_of(data):
    return [line.rstrip(b"\r").removeprefix(BOM_UTF8) for line in data.replace(b"\0", b"").split(b"\n")]


def read(log):
    return Reader().feed(lines_of(log.encode() if isinstance(log, str) else log))


def only(kinds, found):
    return [event for event in found if isinstance(event, kinds)]


def scoreboard(found):
    """Kills and deaths by name. Fails if a fight precedes every match or a slot is used unannounced."""
    kills, deaths, names = Counter(), Counter(), {}
    started = playing = False
    settled = Counter(), Counter()
    for event in found:
        match event:
            case events.MatchStart():
                started = playing = True
                settled = kills.copy(), deaths.copy()
            case events.MatchVoid():
                kills, deaths, playing = settled[0].copy(), settled[1].copy(), True
            case events.PlayStart() | events.PlayStop() | events.MatchEnd():
                playing = isinstance(event, events.PlayStart)
            case events.Join() | events.Rename():
                names[event.slot] = event.name
            case events.Quit():
                names.pop(event.slot, None)
            case events.PlayerEvent():
                assert event.slot in names
            case events.Fight():
                assert started
                assert {event.victim, event.attacker} <= {None, *names}
                if playing and isinstance(event, events.Kill):
                    deaths[names[event.victim]] += 1
                    if event.attacker not in (None, event.victim):
                        kills[names[event.attacker]] += 1
    return kills, deaths
