"""Takes one server's log through the journal and the pipeline into the store."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from glob import iglob
from os.path import exists
from pathlib import Path

from sidecar.daemon.errors import Faults
from sidecar.daemon.outbox import RETAINED_PLAYERS
from sidecar.daemon.progress import ProgressLog
from sidecar.errors import SidecarError
from sidecar.events import Event, MatchStart, MatchVoid, Quit
from sidecar.fingerprints import Origin
from sidecar.ids import digest
from sidecar.messages import Health, MatchSummary, Publication
from sidecar.parsers import Reader
from sidecar.pipeline import Pipeline, Step
from sidecar.privacy.masking import MaskingJournal, note_scrubbed
from sidecar.reconcile import reconcile
from sidecar.replay.refitting import refit_after
from sidecar.settings import AnalysisSettings
from sidecar.sources import STDIN, Batch, open_source
from sidecar.sources.base import Source
from sidecar.sources.feed import Feed
from sidecar.sources.file import FileFollower
from sidecar.sources.folder import FolderFollower, is_folder_or_glob
from sidecar.sources.stdin import StdinSource
from sidecar.state import StateCache, tombstone
from sidecar.store import Journal, Store
from sidecar.store.journal import Recovery


@dataclass(slots=True)
class Counts:
    """Each only rises. The worker writes them, and any thread may read them."""

    lines_understood: int = 0
    lines_not_understood: int = 0
    matches_stored: int = 0
    busy_turns: int = 0
    """Turns in which there was something to read or to analyse."""
    busy_seconds: float = 0.0


_MAX_SIGHTINGS = 3600


class Lag:
    """A log's own clock cannot be compared with ours, so a byte's wait begins when it is first seen."""

    def __init__(self) -> None:
        self._done = 0
        self._sightings: deque[tuple[float, int]] = deque()
        """When the log was seen to reach each length that has not been read yet."""

    def read(self, batch: Batch) -> None:
        done = batch.done or self._done + batch.size
        if done < self._done:  # the log was emptied
            self._sightings.clear()
        self._done = done

    def waited_s(self, unread_bytes: int, now: float) -> float:
        """How long the oldest of the unread bytes has waited."""
        sightings, length = self._sightings, self._done + unread_bytes
        while sightings and (not unread_bytes or sightings[0][1] <= self._done):
            sightings.popleft()
        if not unread_bytes:
            return 0.0
        if not sightings or sightings[-1][1] < length:
            seen = sightings.pop()[0] if len(sightings) >= _MAX_SIGHTINGS else now
            sightings.append((seen, length))
        return now - sightings[0][0]


TURN_S = 0.02
STALE_S = 30.0
"""After a standstill this long, what has piled up is old, and only its last estimates go out."""
TRIES_TO_STORE = 3
PIPED_MATCHES = 1000
GONE_S = 3.0
"""A log that is missing and silent for longer than this is not just being rotated."""


@dataclass(slots=True)
class PollResult:
    estimates: list[Publication] = field(default_factory=list)
    outbox: bool = False
    """Something was added to the outbox."""
    busy: bool = False
    """The turn ran out before the work did."""
    send_first: bool = False
    """A match has ended, and its messages should not wait for the refit or the disk."""
    health: Publication | None = None

    @property
    def is_quiet(self) -> bool:
        return not (self.estimates or self.outbox or self.health or self.busy)


class LogIngester:
    """Events are journalled before they are analysed, and a match leaves the journal after it is stored.

    A crash between the two replays a match that the store then recognises, so nothing counts twice. If a
    write fails, `poll` raises, and the next call takes up the same write again.
    """

    def __init__(
        self,
        server: str,
        log: Path | str,
        settings: AnalysisSettings,
        state_cache: StateCache,
        store: Store,
        journal: Journal,
        secret: bytes | None = None,
    ) -> None:
        self.server = server
        self.counts = Counts()
        self._log, self._secret, self._state_cache, self._store = log, secret, state_cache, store
        self._faults = Faults(server)
        self._journal = MaskingJournal(journal, state_cache)
        self._unheeded: set[str] | None = None
        self._narrator = ProgressLog(server, log)
        if journal.bind(store.id(), start_over=isinstance(log, Path)):
            self._narrator.store_replaced()
        recovery = journal.recover()
        self.ended = False
        """The input has ended, and its last match is stored."""
        self._input_ended = False
        seen_before = recovery.source == str(log)
        self._cursor = recovery.cursor if seen_before else None
        self._source: Source | None = None
        self.unopened: SidecarError | None = None
        """Why the log could not be opened at the start. Each `poll` tries again."""
        try:
            self._open()
        except SidecarError as error:
            self.unopened = error
        self._reader = Reader(recovery.reader if seen_before else None)
        self._reader_at_cursor = self._reader.state()
        self._in_backlog = recovery.in_backlog or not seen_before
        self._caught_up = False
        # Only a file can be the same log under another server's name.
        origin = Origin(server, digest(str(log), "" if isinstance(log, Path) else server), followed=True)
        self.pipeline = Pipeline(
            settings, state_cache, server=server, wall_clock=time.time, resume=recovery.resume, origin=origin
        )
        # Another log will not finish the open match, and the same one moved has that match whole.
        self._abandoned: list[Event] = [MatchVoid(None)] if recovery.source and not seen_before else []
        self._steps: Iterator[Step] = self._replay(recovery)
        self._unstored: Step | None = None
        self._failed_tries = 0
        self._stalled, self._last_turn = False, time.monotonic()
        self._untidied: Step | None = None
        self._unjournalled: tuple[Batch, list[Event]] | None = None
        self._held: dict[str, Publication] = {}
        self._piped: deque[Publication] = deque(maxlen=PIPED_MATCHES)
        """Summaries from a pipe's backlog. If nothing follows, they were the whole input and no history."""
        self._news = PollResult()
        self._lag = Lag()
        self._ever_read = False
        self._missing_since: float | None = None
        if self._source:
            self._narrator.opened(log_before=recovery.source)

    def poll(self) -> PollResult:
        """One turn: works until there is nothing left, or for about `TURN_S`."""
        began = now = time.monotonic()
        if self._caught_up and began - self._last_turn > STALE_S:
            self._caught_up, self._stalled = False, True
        self.heed_erasures()
        worked = busy = False
        while not busy and self._advance():
            now, worked = time.monotonic(), True
            busy = now - began >= TURN_S or self._news.send_first
        if worked:
            self.heed_erasures()  # the new lines may have given an erased player away
            self.counts.busy_turns += 1
            self.counts.busy_seconds += now - began
        if isinstance(self._source, Feed):
            self._narrator.skipped(self._source.skips.take())
        self.ended, self._last_turn = self._input_ended and not busy, now
        news, self._news = self._news, PollResult()
        news.busy = busy
        return news

    def health(self, now: float, trouble: str | None) -> Health:
        """`trouble` is why `poll` fails, if it does. `now` is on any steady clock."""
        unread = self._unjournalled[0].size if self._unjournalled else 0
        with suppress(Exception):  # `poll` meets the same trouble, and names it
            unread += self._source.unread_bytes() if self._source else 0
        waited_s = self._lag.waited_s(unread, now)
        trouble = trouble or self._why_silent(now)
        health = Health(state="live", trouble=trouble and _one_line(trouble))
        # Lines that came in since the last poll are no delay, and would make every check a change.
        if health.trouble or waited_s or not self._caught_up:
            health.state = "trouble" if health.trouble else "catching_up"
            health.behind_bytes, health.behind_s = unread, round(waited_s, 1)
        if match := self.pipeline.under_way():
            health.game, health.map, health.mode = match.start.game, match.start.map, match.start.mode
            health.players = sum(session.playing for session in match.sessions)
        return health

    def heed_erasures(self) -> None:
        """Masks the newly erased in the journal, and takes back what was said of them in this match."""
        if (fresh := self._journal.catch_up()) is not None:
            self._unheeded = fresh.union(self._unheeded or ())
        if (erased := self._unheeded) is None:
            return

        def is_clean(publication: Publication) -> bool:
            return erased.isdisjoint(map(tombstone, publication.mentions))

        self._held = {topic: each for topic, each in self._held.items() if is_clean(each)}
        self._piped = deque(filter(is_clean, self._piped), PIPED_MATCHES)
        self._news.estimates = list(filter(is_clean, self._news.estimates))
        # The erasure cleared their topics, but one of these ratings may have gone out after that.
        rated = [player for player in self.pipeline.provisional_ratings() if tombstone(player) in erased]
        note_scrubbed(self._store, self.server, self._state_cache, rated)
        for player in rated:
            self.pipeline.drop_rating(player)
        self._unheeded, self._news.outbox = None, True

    def close(self) -> None:
        if self._source:
            self._source.close()

    def _open(self) -> Source:
        self._source = self._source or open_source(self._log, self._cursor, self._secret)
        return self._source

    def _why_silent(self, now: float) -> str | None:
        log = self._log
        if self._reader.parser is None and self._reader.unknown:
            return "the log is in no known dialect so far"
        if not isinstance(log, Path) or _is_there(log):
            self._missing_since = None
            return None
        if not self._ever_read:
            return None if is_folder_or_glob(log) else f"waiting for {log} to appear"
        if self._missing_since is None:
            self._missing_since = now
        return (
            f"the log {log} is gone: waiting for it to come back"
            if now - self._missing_since >= GONE_S
            else None
        )

    def _could_be_seen(self) -> bool:
        log = Path(self._log)
        return exists(log) or (is_folder_or_glob(log) and exists(log.parent))  # noqa: PTH110

    def _is_behind(self) -> bool:
        if self._unjournalled:
            return self._unjournalled[0].old or self._stalled
        return isinstance(self._source, StdinSource) and self._source.awaits_history

    def _read(self) -> tuple[Batch, list[Event]] | None:
        source = self._open()
        if batch := source.read():
            events, self._abandoned = self._abandoned, []
            if isinstance(source, Feed | FolderFollower) and source.new_stream:
                self._reader = Reader(None)
                self._reader_at_cursor = self._reader.state()
                # Seats outlive a match, but another server's slots hold other people.
                events += [MatchStart(None), *(Quit(None, slot) for slot in self.pipeline.taken_slots())]
            if isinstance(source, StdinSource) and batch.lines and not (batch.old or source.ended):
                self._piped.clear()
            return batch, events + self._parse(batch.lines)
        if isinstance(source, StdinSource) and source.ended and not self._input_ended:
            self._input_ended = True
            # A start concludes the open match, and unlike `Pipeline.finish` it survives in the journal.
            return Batch([], self._cursor or b""), [*self._abandoned, MatchStart(None)]
        return None

    def _parse(self, lines: list[bytes]) -> list[Event]:
        lines_before, unknown_before = self._reader.lines, self._reader.unknown
        try:
            events = self._reader.feed(lines)
        except Exception:
            self._reader = Reader(self._reader_at_cursor)
            events = self._faults.events_singly(self._reader, lines)
        unknown = self._reader.unknown - unknown_before
        self.counts.lines_understood += self._reader.lines - lines_before - unknown
        self.counts.lines_not_understood += unknown
        return events

    def _advance(self) -> bool:
        """Stores one step, or else journals one batch. False if there is neither."""
        if self._untidied:
            self._refit_and_trim(self._untidied)
            self._untidied = None
            return True
        if step := self._unstored or next(self._steps, None):
            self._unstored = step
            self._store_step(step)
            self._unstored = None
            return True
        if self._unjournalled is None:
            self._unjournalled = self._read()
        if self._input_ended and self._piped:
            self._commit(Step(list(self._piped)), send=True)
            self._piped.clear()
            self._news.outbox = True
        if not self._caught_up and not self._is_behind():
            self._catch_up()
        if self._unjournalled is None:
            self._narrator.idle(self._reader)
            return False
        self._take_in(*self._unjournalled)
        return True

    def _replay(self, recovery: Recovery) -> Iterator[Step]:
        """The journalled events, each in the mode in which it was first analysed."""
        old, new = recovery.events[: recovery.backlog_events], recovery.events[recovery.backlog_events :]
        for events, backlog in ((old, True), (new, False)):
            for step in self._analyse(events, backlog=backlog):
                if step.repeat:  # stored before the crash, with all that it had to say
                    step.publications.clear()
                yield step

    def _take_in(self, batch: Batch, events: list[Event]) -> None:
        if self._in_backlog and batch.recent:
            self._end_backlog()
        self._append(events, batch.cursor, self._reader.state(), in_backlog=self._in_backlog)
        self._unjournalled, self._ever_read = None, True
        self._missing_since = None  # a game may write on to a log that was moved away
        self._lag.read(batch)
        if isinstance(self._source, Feed):
            self._source.confirm()
        self._steps = self._analyse(events, backlog=self._in_backlog)
        self._narrator.read(batch, self._reader)

    def _append(self, events: list[Event], cursor: bytes, reader: bytes, *, in_backlog: bool) -> None:
        self._journal.append(
            events,
            source=str(self._log),
            cursor=cursor,
            reader=reader,
            in_backlog=in_backlog,
            live=self._caught_up,
        )
        self._cursor, self._reader_at_cursor = cursor, reader

    def _analyse(self, events: Sequence[Event], *, backlog: bool) -> Iterator[Step]:
        return self._faults.steps(self.pipeline, events, backlog=backlog, live=self._caught_up)

    def _end_backlog(self) -> None:
        ratings = self._store.retained(self.server, RETAINED_PLAYERS)
        if self._cursor is not None:
            self._append([], self._cursor, self._reader_at_cursor, in_backlog=False)
        elif (
            isinstance(self._source, FileFollower | FolderFollower)
            and self._could_be_seen()
            and not self._abandoned
        ):
            # An empty log has been seen too: what it gets while the daemon is down is no backlog.
            self._append([], self._source.cursor, self._reader_at_cursor, in_backlog=False)
        self._news.estimates += [replace(rating, durable=False) for rating in ratings]
        self._in_backlog = False

    def _catch_up(self) -> None:
        """The old part of the log has been read: publish where things stand now."""
        if self._in_backlog:
            self._end_backlog()
        self._news.estimates += self._held.values()
        self._held.clear()
        self._narrator.caught_up(self._reader)
        self._caught_up, self._stalled = True, False

    def _store_step(self, step: Step) -> None:
        backlog = self.pipeline.context.backlog
        if step.is_lasting:
            if not self._commit(step, send=not backlog):
                step = Step(boundary=step.boundary)
            self._store.refresh(self._state_cache)
            self._news.outbox = True
        if self._caught_up and step.record:
            self._untidied, self._news.send_first = step, True
        else:
            self._refit_and_trim(step)
        self._pass_on(step, backlog=backlog)

    def _refit_and_trim(self, step: Step) -> None:
        try:
            refit_after(step, self.pipeline, self._store)
        except SidecarError:
            raise
        except Exception as error:
            self._faults.report("did not refit the skill model", error)
        if step.boundary:
            self._journal.trim(step.boundary)

    def _commit(self, step: Step, *, send: bool) -> bool:
        """False if the step is given up. The store's own troubles are waited out, however long they last."""
        try:
            result = self._store.commit(step, server=self.server, send=send, reconcile=reconcile)
            if result.stored and step.record:
                self.counts.matches_stored += 1
        except SidecarError:
            raise
        except Exception as error:
            self._failed_tries += 1
            if self._failed_tries < TRIES_TO_STORE:
                raise
            self._failed_tries = 0
            self._faults.report("did not store a result", error)
            return False
        self._failed_tries = 0
        return True

    def _pass_on(self, step: Step, *, backlog: bool) -> None:
        self._narrator.step(step, backlog=backlog)
        if backlog and self._log == STDIN and not step.repeat:
            self._piped += (each for each in step.publications if isinstance(each.message, MatchSummary))
        estimates = [each for each in step.publications if not each.durable]
        if self._caught_up:
            self._news.estimates += estimates
        elif step.boundary:
            self._held.clear()
        else:
            self._held.update((each.topic, each) for each in estimates)


def _is_there(log: Path) -> bool:
    """A folder or a glob has to hold something."""
    try:
        return any(log.iterdir()) if log.is_dir() else log.exists() or any(iglob(str(log)))  # noqa: PTH207
    except OSError:  # `poll` meets the same trouble, and names it
        return True


def _one_line(text: str) -> str:
    """A path may hold line breaks, and bytes that are no text and so cannot go into JSON."""
    return " ".join(text.encode(errors="replace").decode().split())
