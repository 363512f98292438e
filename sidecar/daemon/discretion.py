"""Stands between a tracker and its journal, so that no erased player's name or GUID is written there."""

import time
from collections.abc import Sequence
from dataclasses import replace

from sidecar.admin.scrubbing import masked_reader, scrub
from sidecar.events import Event, Join, MatchStart
from sidecar.knowledge import Knowledge
from sidecar.pipeline import Boundary
from sidecar.pipeline.flow import seats_in, with_seats
from sidecar.play.veil import erased_in, seated_after, veil
from sidecar.store import Journal


class DiscreetJournal:
    """While nobody has been erased, it passes everything on as it is."""

    def __init__(self, journal: Journal, knowledge: Knowledge) -> None:
        self._journal, self._knowledge = journal, knowledge
        self._heeded: dict[str, float] = {}
        self._seated: list[Join] = []
        """As the journal has them, after its last event."""
        self._match_began = 0.0
        """Unix time, or 0 if the match was not seen to begin."""
        self._overdue = False

    def catch_up(self) -> set[str] | None:
        """Masks whoever was erased since the last call, and returns their tombstones.

        None if there was no erasure. One that is repeated may give an empty set.
        """
        tombstones = self._knowledge.tombstones
        is_news = bool(tombstones) and tombstones is not self._heeded
        if not (is_news or self._overdue):
            return None
        self._seated = scrub(self._journal, self._knowledge)
        fresh = {digest for digest, _ in tombstones.items() - self._heeded.items()}
        self._heeded, self._overdue = tombstones, False
        return fresh if is_news else None

    def append(
        self,
        events: list[Event],
        *,
        source: str,
        cursor: bytes,
        reader: bytes,
        in_backlog: bool,
        live: bool,
    ) -> None:
        began = self._match_began
        if any(type(event) is MatchStart for event in events):
            began = time.time() if live else 0.0
        seated: Sequence[Join] = self._seated
        if self._heeded:
            # The batch may begin in the match before.
            hides = erased_in(self._knowledge, min(began, self._match_began))
            before, events = veil(seated, events, hides)
            self._overdue |= before != seated  # a later name or a late GUID gave them away
            seated = seated_after(before, events)
            reader = masked_reader(reader, seated, hides)
        self._journal.append(events, source=source, cursor=cursor, reader=reader, in_backlog=in_backlog)
        self._seated, self._match_began = list(seated), began

    def trim(self, boundary: Boundary) -> None:
        if self._heeded:
            seats, _ = veil(seats_in(boundary.resume), [], erased_in(self._knowledge))
            boundary = replace(boundary, resume=with_seats(boundary.resume, seats))
        self._journal.trim(boundary)
