"""Takes one server's log through the journal and the pipeline into the store."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from os.path import exists
from pathlib import Path

from sidecar.daemon.discretion import DiscreetJournal
from sidecar.daemon.lag import Lag
from sidecar.daemon.narrator import Narrator
from sidecar.daemon.outbox import RETAINED_PLAYERS
from sidecar.dialects import Reader
from sidecar.errors import SidecarError
from sidecar.events import Event, MatchStart, MatchVoid, Quit
from sidecar.knowledge import Knowledge, tombstone
from sidecar.messages import Health, Publication
from sidecar.pipeline import Pipeline, Step
from sidecar.replay.refitting import refit_after
from sidecar.settings import AnalysisSettings
from sidecar.sources import Batch
from sidecar.sources.feed import Feed
from sidecar.sources.folder import is_folder_or_glob
from sidecar.sources.opening import open_source
from sidecar.sources.stdin import StdinSource
from sidecar.store import Journal, Store


@dataclass(slots=True)
class News:
    estimates: list[Publication] = field(default_factory=list)
    outbox: bool = False
    """Something was added to the outbox."""
    busy: bool = False
    """There may be more to read at once."""
    health: Publication | None = None


class Tracker:
    """Events are journalled before they are analysed, and a match leaves the journal after it is stored.

    A crash between the two replays a match that the store then recognises, so nothing counts twice. If a
    write fails, `poll` raises, and the next call takes up the same write again.
    """

    def __init__(
        self,
        server: str,
        log: Path | str,
        settings: AnalysisSettings,
        knowledge: Knowledge,
        store: Store,
        journal: Journal,
        secret: bytes | None = None,
    ) -> None:
        self.server = server
        self._log, self._knowledge, self._store = log, knowledge, store
        self._journal = DiscreetJournal(journal, knowledge)
        self._unheeded: set[str] = set()
        recovery = journal.recover()
        self.ended = False
        """The input has ended, and its last match is stored."""
        self._input_ended = False
        seen_before = recovery.source == str(log)
        self._cursor = recovery.cursor if seen_before else None
        self._source = open_source(log, self._cursor, secret)
        self._reader = Reader(recovery.reader if seen_before else None)
        self._in_backlog = recovery.in_backlog or not seen_before
        self._caught_up = False
        self.pipeline = Pipeline(
            settings, knowledge, server=server, wall_clock=time.time, resume=recovery.resume
        )
        self._set_mode(backlog=recovery.in_backlog)
        # Another log will not finish the open match, and the same one moved has that match whole.
        self._abandoned: list[Event] = [MatchVoid(None)] if recovery.source and not seen_before else []
        self._steps: Iterator[Step] = self.pipeline.feed(recovery.events)
        self._unstored: Step | None = None
        self._unjournalled: tuple[Batch, list[Event]] | None = None
        self._held: dict[str, Publication] = {}
        self._news = News()
        self._lag = Lag()
        self._ever_read = False
        self._narrator = Narrator(server, log, resumed=seen_before)

    def poll(self) -> News:
        """Reads and analyses one batch."""
        self.heed_erasures()
        self._store_steps()
        if self._unjournalled is None:
            self._unjournalled = self._read()
        if not self._caught_up and not self._is_behind():
            self._catch_up()
        if self._unjournalled:
            self._analyse(*self._unjournalled)
        else:
            self._narrator.idle(self._reader)
        if isinstance(self._source, Feed):
            self._narrator.skipped(self._source.skips.take())
        self.ended = self._input_ended
        news, self._news = self._news, News()
        return news

    def health(self, now: float, trouble: str | None) -> Health:
        """`trouble` is why `poll` fails, if it does. `now` is on any steady clock."""
        unread = self._unjournalled[0].size if self._unjournalled else 0
        with suppress(OSError, SidecarError):  # `poll` meets the same trouble, and names it
            unread += self._source.unread_bytes()
        waited_s = self._lag.waited_s(unread, now)
        trouble = trouble or self._why_silent()
        health = Health(state="live", trouble=trouble and _one_line(trouble))
        # Lines that came in since the last poll are no delay, and would make every check a change.
        if health.trouble or waited_s or not self._caught_up:
            health.state = "trouble" if health.trouble else "catching_up"
            health.behind_bytes, health.behind_s = unread, round(waited_s, 1)
        if match := self.pipeline.under_way():
            health.game, health.map, health.mode = match.start.game, match.start.map, match.start.mode
            health.players = sum(stay.playing for stay in match.stays)
        return health

    def heed_erasures(self) -> None:
        """Masks the newly erased in the journal, and takes back what was said of them in this match."""
        self._unheeded |= self._journal.catch_up()
        if not (erased := self._unheeded):
            return

        def is_clean(publication: Publication) -> bool:
            return erased.isdisjoint(map(tombstone, publication.mentions))

        self._held = {topic: each for topic, each in self._held.items() if is_clean(each)}
        self._news.estimates = list(filter(is_clean, self._news.estimates))
        # The erasure cleared their topics, but one of these ratings may have gone out after that.
        rated = [player for player in self.pipeline.provisional_ratings() if tombstone(player) in erased]
        self._store.note_scrubbed(self.server, self._knowledge, rated)
        for player in rated:
            self.pipeline.drop_rating(player)
        self._unheeded, self._news.outbox = set(), True

    def close(self) -> None:
        self._source.close()

    def _why_silent(self) -> str | None:
        log = self._log
        if self._reader.dialect is None and self._reader.unknown:
            return "the log is in no known dialect so far"
        if self._ever_read or not isinstance(log, Path) or is_folder_or_glob(log):
            return None
        return None if exists(log) else f"waiting for {log} to appear"  # noqa: PTH110 - this one never raises

    def _is_behind(self) -> bool:
        if self._unjournalled:
            return self._unjournalled[0].old
        return isinstance(self._source, StdinSource) and self._source.awaits_history

    def _read(self) -> tuple[Batch, list[Event]] | None:
        source = self._source
        if batch := source.read():
            events, self._abandoned = self._abandoned, []
            if isinstance(source, Feed) and source.new_stream:
                self._reader = Reader(None)
                # Seats outlive a match, but another server's slots hold other people.
                events += [MatchStart(None), *(Quit(None, slot) for slot in self.pipeline.taken_slots())]
            return batch, events + self._reader.feed(batch.lines)
        if isinstance(source, StdinSource) and source.ended and not self._input_ended:
            self._input_ended = True
            # A start concludes the open match, and unlike `Pipeline.finish` it survives in the journal.
            return Batch([], self._cursor or b""), [*self._abandoned, MatchStart(None)]
        return None

    def _analyse(self, batch: Batch, events: list[Event]) -> None:
        self._append(events, batch.cursor, in_backlog=self._in_backlog)
        self._unjournalled, self._ever_read = None, True
        self._lag.read(batch)
        if isinstance(self._source, Feed):
            self._source.confirm()
        self._set_mode(backlog=self._in_backlog)
        self._steps = self.pipeline.feed(events)
        self._news.busy = True
        self._store_steps()
        self._narrator.read(batch, self._reader)

    def _append(self, events: list[Event], cursor: bytes, *, in_backlog: bool) -> None:
        state = self._reader.state()
        self._journal.append(
            events,
            source=str(self._log),
            cursor=cursor,
            reader=state,
            in_backlog=in_backlog,
            live=self._caught_up,
        )
        self._cursor = cursor

    def _set_mode(self, *, backlog: bool) -> None:
        context = self.pipeline.context
        context.backlog, context.periodic, context.live = backlog, not backlog, self._caught_up

    def _catch_up(self) -> None:
        """The old part of the log has been read: publish where things stand now."""
        if self._in_backlog:
            ratings = self._store.retained(self.server, RETAINED_PLAYERS)
            if self._cursor is not None:
                self._append([], self._cursor, in_backlog=False)
            self._news.estimates += [replace(rating, durable=False) for rating in ratings]
        self._news.estimates += self._held.values()
        self._held.clear()
        self._narrator.caught_up(self._reader)
        self._caught_up, self._in_backlog = True, False

    def _store_steps(self) -> None:
        while step := self._unstored or next(self._steps, None):
            self._unstored = step
            backlog = self.pipeline.context.backlog
            if step.record or step.cases or any(each.durable for each in step.publications):
                self._store.commit(step, server=self.server, send=not backlog)
                self._store.refresh(self._knowledge)
                self._news.outbox = True
            refit_after(step, self.pipeline, self._store)
            if step.boundary:
                self._journal.trim(step.boundary)
            self._unstored = None
            self._pass_on(step, backlog=backlog)

    def _pass_on(self, step: Step, *, backlog: bool) -> None:
        self._narrator.step(step, backlog=backlog)
        estimates = [each for each in step.publications if not each.durable]
        if self._caught_up:
            self._news.estimates += estimates
        elif step.boundary:
            self._held.clear()
        else:
            self._held.update((each.topic, each) for each in estimates)


def _one_line(text: str) -> str:
    """A path may hold line breaks, and bytes that are no text and so cannot go into JSON."""
    return " ".join(text.encode(errors="replace").decode().split())
