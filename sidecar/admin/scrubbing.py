"""Keeps erased players out of a journal. They stay in its match under a mask, so others' results hold."""

from collections.abc import Sequence
from dataclasses import replace

from sidecar.dialects import Reader
from sidecar.events import Join
from sidecar.ids import is_masked
from sidecar.knowledge import Knowledge
from sidecar.pipeline.flow import seats_in, with_seats
from sidecar.play.veil import Hides, erased_in, seated_after, veil
from sidecar.store import Journal


def scrub(journal: Journal, knowledge: Knowledge) -> list[Join]:
    """Masks everyone erased in all that the journal holds. Returns the seats after its last event."""
    hides, kept = erased_in(knowledge), journal.recover()
    seats, events = veil(seats_in(kept.resume), kept.events, hides)
    seated = seated_after(seats, events)
    resume = kept.resume and with_seats(kept.resume, seats)
    reader = kept.reader and masked_reader(kept.reader, seated, hides)
    journal.overwrite(replace(kept, events=events, resume=resume, reader=reader))
    return seated


def masked_reader(state: bytes, seated: Sequence[Join], hides: Hides) -> bytes:
    """A reader also remembers people who are still connecting, or who were there on the last map."""
    slots = {join.slot for join in seated if is_masked(join.name) or is_masked(join.account)}
    reader = Reader(state)
    reader.mask(lambda slot, name, account: slot in slots or hides(name, account))
    return reader.state()
