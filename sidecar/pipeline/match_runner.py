"""Runs the analyses over one match, or over one chapter of a match that goes on for hours."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil, inf

from msgspec.structs import replace

from sidecar import answers
from sidecar.analysis.protocol import Analysis, AnalysisResult, Finding, MatchSnapshot, Observer
from sidecar.analysis.skill import ModeKind, mode_kind
from sidecar.events import MatchStart
from sidecar.features.base import build_extractors
from sidecar.fingerprints import Cut, Fingerprint, Origin, SeenMatches
from sidecar.ids import digest
from sidecar.match.accounts import Resolver, other_names
from sidecar.match.aggregates import ACCOUNTS, Appearance
from sidecar.match.clock import Clock
from sidecar.match.match import Match, standings
from sidecar.match.session import IDLE_S
from sidecar.match.slots import Seats
from sidecar.messages import Identity, MatchSummary, Publication, Teams, to_publication, topic_of
from sidecar.pipeline.alerts import AlertManager, is_allowed, is_dismissed
from sidecar.pipeline.estimates import ChangeFilter, settled_skill
from sidecar.pipeline.lobby import describe
from sidecar.records import Case, MatchHeader, MatchRecord, Row, Step
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache

DAY_S = 86_400
MAX_UNHASHED = 256
"""Events of an opening that may wait past a tick, since hashing many at once costs less."""


@dataclass(slots=True)
class Context:
    """What all the chapters of one log share."""

    server: str
    settings: AnalysisSettings
    state_cache: StateCache
    analyses: Sequence[Analysis]
    wall_clock: Callable[[], float]
    enroll: bool
    periodic: bool = True
    """Whether to compute estimates in mid-match."""
    unread: Collection[type[Identity | Teams]] = ()
    """Estimates that are not wanted at the end of a match either."""
    backlog: bool = False
    """The log is being read for the first time, and this part of it is old. Only ratings are estimated."""
    live: bool = False
    """This part of the log is being played now."""
    game: str = "unknown"
    mode_kind: ModeKind = "ffa"
    """With `game`, what was last played."""
    previous_key: str = ""
    """It goes into the next match's id, because two small matches can open alike."""
    origin: Origin = field(default_factory=Origin)
    sightings: SeenMatches = field(default_factory=SeenMatches)


class MatchRunner:
    def __init__(
        self,
        context: Context,
        start: MatchStart,
        seats: Seats,
        clock: Clock,
        number: int,
        match_id: str | None,
    ) -> None:
        self.number, self.match_id = number, match_id
        self._context, self._clock = context, clock
        self._period = context.settings.period_s
        self._periods = ceil(context.settings.window_s / self._period)
        self._key = ""
        self._ticks = 0
        self._estimated = -inf
        self._began = context.wall_clock() if context.live else 0.0
        self._first_live_play: float | None = None
        self.next_tick = clock.now + self._period
        kinds = (kind for analysis in context.analyses for kind in analysis.extractors)
        self._extractors = build_extractors(kinds, self._periods)
        self._observers = [
            extractor for extractor in self._extractors.values() if isinstance(extractor, Observer)
        ]
        self.match = Match(start, seats, clock.now, match_id or "", self._extractors.values())
        self._resolver = Resolver(context.state_cache, include_bots=context.settings.include_bots)
        self.change_filter = ChangeFilter(context.server)
        self._cases_before: dict[str, Case | None] = {}
        self._torn_at: int | None = None

    def tear(self, torn: bool) -> None:
        """Says whether the events from here on come from a line without an end."""
        self._torn_at = len(self.match.opening.marks) if torn else None

    def withdraw_shorter(self, events: int, *, ended: bool, cut: bool = False) -> Iterator[Step]:
        """Once this chapter has gone past the end of a copy that was learned cut short."""
        if shorter := self._context.state_cache.learned.cut_at(self.match.opening.marks):
            ours = self._fingerprint(events, cut=cut)
            if keys := [key for key, theirs in shorter.items() if theirs.is_outgrown_by(ours, ended=ended)]:
                yield Step(withdrawn=keys)

    def tick(self, now: float) -> Step | None:
        """Ends every period up to `now`, with estimates as they stood at the end of the first."""
        step = None
        opening = self.match.opening
        if len(opening.events) > MAX_UNHASHED:
            opening.so_far()
        if self.match.eventful:
            # A map may have been loaded for hours, or since before the daemon started.
            if self._context.live and self._first_live_play is None:
                self._first_live_play = self._context.wall_clock()
            self.match_id = self.match_id or digest(
                self._context.previous_key, opening.key or opening.so_far()
            )
            for observer in self._observers:
                if observer.due <= self.next_tick:
                    observer.observe(self._lobby(self.next_tick)[0])
            if (
                self._context.periodic
                and not self._context.backlog
                and (self._is_commonplace or not self._is_known)
            ):
                step = self._estimate(self.next_tick)
        passed = int((now - self.next_tick) // self._period) + 1
        for extractor in self.match.dispatcher.active:
            for at in range(passed if passed < self._periods else self._periods):
                extractor.roll(self.next_tick + at * self._period)
        self._ticks += passed
        self.next_tick = self.match.started + (self._ticks + 1) * self._period
        return step

    def conclude(self, events: int, *, cut: bool) -> Step:
        """`cut` says that the input has ended, which the match may not have."""
        if not self.match.eventful:
            return Step()
        context, opening = self._context, self.match.opening
        opening.seal()
        fingerprint = self._fingerprint(events, cut=cut)
        seen_before = context.sightings.add(fingerprint)
        self._key = context.state_cache.learned.key_of(fingerprint, seen_before)
        lobby, rows = self._last_lobby(seen_before)
        lasting = {member.player.id for member in lobby.members if member.remembered}
        repeat = self._key in context.state_cache.learned
        if repeat and lasting.isdisjoint(context.state_cache.watched):
            return self._repeat(lobby, None)
        outcome = _joined([analysis.conclude(lobby) for analysis in context.analyses])
        rows += self._appearances(lobby, played=True)
        rows += [row for row in outcome.rows if row.key[0] in lasting]
        record = MatchRecord(lobby.header, tuple(rows), _played_as(lobby), fingerprint, tuple(opening.marks))
        if repeat:
            return self._repeat(lobby, record)
        findings = _fit_to_raise(outcome.findings, lobby, self._context.settings)
        alert_manager = self._alert_manager(lobby)
        cases = alert_manager.settle(findings, "Retracted: the rest of the match did not bear it out.")
        cases += alert_manager.age(outcome.reassessed, cases)
        publications = self.change_filter.final(outcome.estimates, lobby, lasting)
        publications += [*self._take_back_ratings(lobby), *self._alerts(cases), self._summary(lobby)]
        self._note_revised(cases)
        return Step(publications, cases, record, cases_before=self._cases_before if cut else {})

    def void(self) -> Step:
        """Teaches nothing, and takes back what was said."""
        if not self.match.eventful:
            return Step()
        lobby, _ = self._last_lobby()
        cases = self._alert_manager(lobby).settle([], "Retracted: it rested on a warm-up or a false start.")
        # Known accounts get a row all the same, so that their ratings' revisions keep rising.
        known = self._context.state_cache.table(ACCOUNTS)
        rows = tuple(row for row in self._appearances(lobby, played=False) if known.get(row.key[0]))
        publications = [*self._take_back_ratings(lobby), *self._alerts(cases)]
        header = replace(lobby.header, key=digest("void", lobby.header.key))  # so that it is not "learned"
        return Step(publications, cases, MatchRecord(header, rows, _played_as(lobby)))

    def describe(self) -> answers.Lobby:
        return describe(self._look(self._clock.now)[0], self.change_filter.latest)

    def _estimate(self, now: float) -> Step | None:
        # Once the last play has left the window, another look would say the same.
        if self._estimated > self.match.last_stirred + IDLE_S + self._periods * self._period:
            return None
        self._estimated = now
        lobby, _ = self._lobby(now)
        outcome = _joined([analysis.estimate(lobby) for analysis in self._context.analyses])
        publications = self.change_filter.periodic(outcome.estimates, lobby, self._ticks + 1)
        # Before the key is known, this may be a second copy of a match, whose evidence would count twice.
        findings = _fit_to_raise(
            outcome.findings if self.match.opening.key and not self._is_known else [],
            lobby,
            self._context.settings,
        )
        cases = self._alert_manager(lobby).open_provisional(findings)
        self._note_revised(cases)
        return Step(publications + self._alerts(cases), cases) if publications or cases else None

    @property
    def _is_known(self) -> bool:
        return self.match.opening.key in self._context.state_cache.learned

    @property
    def _is_commonplace(self) -> bool:
        return self._clock.stamp is None and self.match.opening.is_slight

    def _fingerprint(self, events: int, *, cut: bool) -> Fingerprint:
        opening, context = self.match.opening, self._context
        sure = opening.marks[: self._torn_at]
        return Fingerprint(
            opening=opening.key or "",
            events=events,
            score=digest(
                *(f"{session.kills}-{session.deaths}" for session in self.match.sessions if session.fought)
            ),
            previous=context.previous_key,
            origin=context.origin,
            commonplace=self._is_commonplace,
            vague=self._clock.stamp is None or len(sure) <= opening.early_marks,
            cut=Cut(sure[-1], torn=self._torn_at is not None) if cut else None,
        )

    def _repeat(self, lobby: MatchSnapshot, review: MatchRecord | None) -> Step:
        publications = [*self._take_back_ratings(lobby), self._summary(lobby, durable=False)]
        return Step(publications, repeat=True, review=review)

    def _note_revised(self, cases: list[Case]) -> None:
        for case_id in (case.alert.case for case in cases):
            self._cases_before.setdefault(case_id, self._context.state_cache.cases.get(case_id))

    def _last_lobby(self, seen_before: int = 0) -> tuple[MatchSnapshot, list[Row]]:
        key = self.match.opening.seal()
        self.match_id = self.match_id or digest(self._context.previous_key, key)
        self._context.previous_key = digest(key, str(seen_before)) if seen_before else key
        return self._lobby(self._clock.now)

    def _lobby(self, now: float) -> tuple[MatchSnapshot, list[Row]]:
        lobby, rows = self._look(now)
        self._context.game, self._context.mode_kind = lobby.header.game, mode_kind(lobby.header)
        return lobby, rows

    def _look(self, now: float) -> tuple[MatchSnapshot, list[Row]]:
        context, match, start = self._context, self.match, self.match.start
        header = MatchHeader(
            key=self._key or match.opening.key or "",
            match=self.match_id or "",
            server=context.server,
            game=start.game,
            map=start.map,
            mode=start.mode,
            has_teams=match.has_teams,
            date=context.wall_clock() // DAY_S * DAY_S if start.date is None else start.date + match.started,
            dated=start.date is not None,
            duration_s=now - match.started,
            seen_at=self._first_live_play or self._began or None,
        )
        resolution = self._resolver.resolve(match.sessions, header, began=self._began)
        window_start = max(match.started, self.next_tick - self._periods * self._period)
        clocked = self._clock.stamp is not None
        lobby = MatchSnapshot(
            header,
            now,
            match.started,
            window_start,
            clocked,
            resolution.members,
            context.state_cache,
            self._extractors,
            (Identity, Teams) if context.backlog else context.unread,
        )
        return lobby, resolution.rows

    def _appearances(self, lobby: MatchSnapshot, *, played: bool) -> list[Row]:
        rows = []
        for member in lobby.members:
            session, player = member.session, member.player
            if member.remembered and (session.fought or session.actions):
                score = (
                    (session.played_s(lobby.now), session.kills, session.deaths) if played else (0.0, 0, 0)
                )
                others = other_names(player, lobby.members)
                seen = Appearance(
                    player.name, player.verified, session.bot, self._context.enroll, played, *score, others
                )
                rows.append(ACCOUNTS.row("", player.id, "", seen))
        return rows

    def _take_back_ratings(self, lobby: MatchSnapshot) -> list[Publication]:
        """Replaces each retained rating that the match did not confirm with the stored one, or with none."""
        server, publications = self._context.server, []
        for player, said in list(self.change_filter.provisional.items()):
            if lobby.state_cache.table(ACCOUNTS).get(player) is None:
                publications.append(
                    Publication(topic_of(server, said.subtopic()), "", retain=True, durable=True)
                )
            else:
                stored = settled_skill(lobby.state_cache, player, said.game, said.mode_kind)
                publications += self.change_filter.final([stored], lobby, {player})
        return publications

    def _alert_manager(self, lobby: MatchSnapshot) -> AlertManager:
        cases = self._context.state_cache.cases
        return AlertManager(cases, lobby.header, round(lobby.now, 3), backlog=self._context.backlog)

    def _alerts(self, cases: list[Case]) -> list[Publication]:
        return [to_publication(case.alert, self._context.server, durable=True) for case in cases]

    def _summary(self, lobby: MatchSnapshot, *, durable: bool = True) -> Publication:
        header = lobby.header
        summary = MatchSummary(
            match=header.match,
            t=round(lobby.now, 3),
            final=True,
            game=header.game,
            map=header.map,
            mode=header.mode,
            has_teams=header.has_teams,
            chapter=self.number,
            players=standings(lobby.members, has_teams=header.has_teams),
        )
        return to_publication(summary, self._context.server, durable=durable)


def _played_as(lobby: MatchSnapshot) -> dict[str, str]:
    return {m.player.id: m.merged_account for m in lobby.members if m.remembered and m.merged_account}


def _joined(outcomes: list[AnalysisResult]) -> AnalysisResult:
    return AnalysisResult(
        [estimate for outcome in outcomes for estimate in outcome.estimates],
        [finding for outcome in outcomes for finding in outcome.findings],
        [row for outcome in outcomes for row in outcome.rows],
        {case: p for outcome in outcomes for case, p in outcome.reassessed.items()},
    )


def _fit_to_raise(findings: list[Finding], lobby: MatchSnapshot, settings: AnalysisSettings) -> list[Finding]:
    """No alert names a bot, an erased player, an allowed pair, or someone who cannot be told from others."""
    if not findings:
        return findings
    lasting = {member.player.id for member in lobby.members if member.remembered}
    barred = {member.player.id for member in lobby.members} - lasting
    return [
        finding
        for finding in findings
        if not any(player.id in barred for player in finding.players)
        and not is_allowed(finding, settings.allowed_pairs, lobby.state_cache.allowed)
        and not is_dismissed(
            finding, lobby.state_cache.cases_on(finding.players[0].id), lobby.state_cache.merged
        )
    ]
