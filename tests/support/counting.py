"""Feeds events to one family of features, with the slot as the stay's index."""

from sidecar.events import Fight, Join
from sidecar.match.session import PlayerSession

STAYS = [PlayerSession(slot, Join(0, slot, f"p{slot}"), 0) for slot in range(4)]


def fed(extractor, events):
    for event in events:
        if isinstance(event, Fight):
            parties = None if event.attacker is None else STAYS[event.attacker], STAYS[event.victim]
        else:
            parties = STAYS[event.slot], None
        extractor.listeners()[type(event)](event, *parties, event.t)
    return extractor


def group(counts, name):
    return {key.partition(":")[2]: n for key, n in counts.items() if key.startswith(f"{name}:")}
