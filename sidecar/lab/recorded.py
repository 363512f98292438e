"""Cuts logs into matches that can be altered and played again, with who is who as the pipeline sees it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace as amended

from sidecar.analysis.protocol import Lobby, Outcome
from sidecar.events import (
    EVENT_TYPES,
    SPECTATOR,
    Event,
    Fight,
    FlagDropped,
    FlagReturned,
    Join,
    MatchEnd,
    MatchStart,
    PlayerEvent,
    Quit,
    TeamChange,
    TeamScore,
)
from sidecar.features.family import Family, Listener, Party
from sidecar.ids import digest, name_id
from sidecar.knowledge import Knowledge
from sidecar.lab.person import Person, renumbered
from sidecar.messages import Player
from sidecar.pipeline import Pipeline, Step
from sidecar.play.members import Member
from sidecar.records import Ledger, MatchHeader
from sidecar.replay import Reading, drive
from sidecar.settings import AnalysisSettings


def seconds(event: Event) -> float:
    return event.t or 0.0


@dataclass(frozen=True, slots=True)
class RecordedMatch:
    """Only play that counted. A slot is an index into `people`, and `t` is seconds into the match.

    A second connection that fought its owner's first follows them in `people`, under the same id.
    """

    header: MatchHeader
    people: tuple[Person, ...]
    play: tuple[Event, ...]
    clocked: bool = True
    """False if the log has no stamps, so that times only count events."""

    def slot_of(self, player: Player | str) -> int | None:
        """By id. Someone with no lasting id gets a new one in every run, and is found by name."""
        wanted, name = (player, None) if isinstance(player, str) else (player.id, player.name)
        found = (p.id == wanted or (not p.lasting and p.name == name) for p in self.people)
        return next((slot for slot, is_them in enumerate(found) if is_them), None)

    def fights(self) -> Iterator[tuple[int, int, Fight]]:
        """Attacker, victim and event, for all harm that one player did to another."""
        for event in self.play:
            if isinstance(event, Fight) and event.attacker is not None and event.attacker != event.victim:
                yield event.attacker, event.victim, event

    @property
    def first_fight_s(self) -> float:
        return next((seconds(event) for _, _, event in self.fights()), 0.0)

    def without_teams(self) -> Self:
        """As a free-for-all. `people` keeps the truth, which `events` never tells."""
        play = tuple(
            amended(event, team=None) if isinstance(event, TeamChange) and event.team != SPECTATOR else event
            for event in self.play
            if not isinstance(event, TeamScore | FlagDropped | FlagReturned)
        )
        return replace(self, header=amended(self.header, has_teams=False, mode="ffa"), play=play)

    def until(self, end_s: float) -> Self:
        """As if it had ended then. `people` still describes the whole match."""
        header = amended(self.header, duration_s=min(end_s, self.header.duration_s))
        return replace(self, header=header, play=tuple(e for e in self.play if seconds(e) <= end_s))

    def disguised(self, salt: str, only: Collection[str] | None = None) -> Self:
        """Everyone, or `only` those ids, under a new name and id. Slots stay, and say who was who."""
        people = (p.disguised(salt) if only is None or p.id in only else p for p in self.people)
        return replace(self, people=tuple(people))

    def events(self) -> list[Event]:
        """What to feed a pipeline."""
        header, end = self.header, self.header.duration_s
        seated = [(slot, person) for slot, person in enumerate(self.people) if person.joined_s <= end]
        joins = [Join(p.joined_s, slot, p.name, p.account, bot=p.bot) for slot, p in seated]
        quits = [Quit(p.left_s, slot) for slot, p in seated if p.left_s < end]
        date = header.date if header.dated else None
        start = MatchStart(0.0, header.game, header.map, header.mode, header.has_teams, date)
        events = [start, *sorted([*joins, *self.play, *quits], key=seconds), MatchEnd(end)]
        return events if self.clocked else [amended(event, t=None) for event in events]


def read_matches(
    logs: Sequence[Path], settings: AnalysisSettings, progress: Callable[[Reading], None] | None = None
) -> Iterator[RecordedMatch]:
    """In order. Warm-ups, matches without play and second copies of a match are left out."""
    recorder = _Recorder()
    pipeline = Pipeline(settings, Knowledge(), analyses=[recorder], periodic=False)
    for _ in drive(logs, pipeline, progress=progress):
        while recorder.finished:
            yield recorder.finished.pop(0)


def play_again(
    matches: Iterable[RecordedMatch],
    settings: AnalysisSettings,
    knowledge: Knowledge | None = None,
    *,
    periodic: bool = False,
    learn: bool = True,
    enroll: bool = True,
) -> Iterator[tuple[RecordedMatch, list[Step]]]:
    """Each match with the steps that the real pipeline makes of it, which `knowledge` may `learn`."""
    knowledge = knowledge or Knowledge()
    pipeline = Pipeline(settings, knowledge, periodic=periodic, enroll=enroll)
    for match in matches:
        steps = []
        for part in (pipeline.feed(match.events()), pipeline.finish()):
            for step in part:
                if learn:
                    knowledge.learn(step.record, step.cases)
                steps.append(step)
        yield match, steps


def _seats(members: Sequence[Member], fought: Collection[tuple[int | None, int]]) -> list[list[Member]]:
    """One player's stays share a slot, but for two that fought, whose kills would turn into suicides."""
    busiest = max(members, key=lambda member: member.stay.actions)
    apart = [
        member
        for member in members
        if member is not busiest
        and any(
            (a.stay.index, b.stay.index) in fought
            for other in members
            if other is not member
            for a, b in ((member, other), (other, member))
        )
    ]
    return [[member for member in members if member not in apart], *([member] for member in apart)]


class _Tape(Family):
    """Every event that counts, with stays' indexes for slots."""

    def __init__(self, periods: int) -> None:
        super().__init__(periods)
        self.events: list[Event] = []
        self._stay_in: dict[int, int] = {}
        self._teams: dict[int, str | None] = {}

    def listeners(self) -> Mapping[type[Event], Listener]:
        return dict.fromkeys(EVENT_TYPES, self._hear)

    def roll(self, now: float) -> None:
        """It has no window."""

    def _hear(self, event: Event, actor: Party, victim: Party, now: float) -> None:
        if isinstance(event, Fight):
            parties = [(event.attacker, actor), (event.victim, victim)]
        else:
            parties = [(event.slot, actor)] if isinstance(event, PlayerEvent | FlagReturned) else []
        for slot, stay in parties:
            if slot is not None and stay is not None:
                self._stay_in[slot] = stay.index
                if self._teams.get(stay.index) != stay.team:
                    self._teams[stay.index] = stay.team
                    self.events.append(TeamChange(now, stay.index, stay.team))
        self.events.append(renumbered(event, self._stay_in, now))


class _Recorder:
    families: Sequence[type[Family]] = (_Tape,)
    ledgers: Sequence[Ledger[Any, Any]] = ()

    def __init__(self) -> None:
        self.finished: list[RecordedMatch] = []
        self._names: dict[str, str] = {}
        """The name that each id was made from, so that a renamed player keeps their id."""

    def estimate(self, lobby: Lobby) -> Outcome:
        return Outcome()

    def conclude(self, lobby: Lobby) -> Outcome:
        by_id: defaultdict[str, list[Member]] = defaultdict(list)
        for member in lobby.members:
            stay = member.stay
            self._names.update({name_id(name, bot=stay.bot): name for name in stay.names})
            if stay.spells(lobby.now) or stay.fought:
                by_id[member.player.id].append(member)
        # Slots and the order of joining follow people from match to match, so they are dealt afresh.
        ids = sorted(by_id, key=lambda player: digest(lobby.header.key, player))
        taped = lobby.features(_Tape).events
        fought = {(event.attacker, event.victim) for event in taped if isinstance(event, Fight)}
        seats = [seat for player in ids for seat in _seats(by_id[player], fought)]
        slots = {member.stay.index: slot for slot, seat in enumerate(seats) for member in seat}
        play = [
            renumbered(event, slots, seconds(event) - lobby.started)
            for event in taped
            if not isinstance(event, PlayerEvent | TeamChange) or event.slot in slots
        ]
        own: defaultdict[int | None, list[Event]] = defaultdict(list)
        for event in play:
            if isinstance(event, Fight):
                own[event.attacker].append(event)
                own[event.victim].append(event)
            elif isinstance(event, PlayerEvent | TeamChange):
                own[event.slot].append(event)
        people = tuple(
            Person.of(seat, slot, self._names.get(seat[0].player.id), own[slot], lobby)
            for slot, seat in enumerate(seats)
        )
        returns, breaks = zip(*(p.breaks(slot, own[slot]) for slot, p in enumerate(people)), strict=True)
        whole = [*(e for each in returns for e in each), *play, *(e for each in breaks for e in each)]
        ordered = tuple(sorted(whole, key=seconds))
        self.finished.append(RecordedMatch(lobby.header, people, ordered, lobby.clocked))
        return Outcome()
