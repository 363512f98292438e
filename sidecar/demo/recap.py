"""What the daemon concluded, set beside what is known to be true of the recording."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from sidecar.demo.recording import LEVELS, NEW_NAME, OLD_NAME
from sidecar.messages import Identity, MatchSummary, Message, Skill, Teams


@dataclass(frozen=True, slots=True)
class Comparison:
    subject: str
    found: str
    truth: str


@dataclass(slots=True)
class Recap:
    """Built from published messages alone, so it reports a wrong answer as readily as a right one."""

    matches: list[MatchSummary] = field(default_factory=list)
    _teams: dict[str, Teams] = field(default_factory=dict)
    _ratings: dict[str, float] = field(default_factory=dict)
    _newcomer: Identity | None = None

    def hear(self, message: Message) -> None:
        match message:
            case MatchSummary():
                self.matches.append(message)
            case Teams():
                self._teams[message.match] = message
            case Skill(mode_kind="ffa"):
                self._ratings[message.player.name] = message.rating
            case Identity() if message.player.name == NEW_NAME:
                self._newcomer = message

    def comparisons(self) -> Iterator[Comparison]:
        if self._newcomer:
            guesses = [f"{each.name} {each.p:.0%}" for each in self._newcomer.candidates[:2]]
            found = ", ".join([*guesses, f"someone new {self._newcomer.p_new:.0%}"])
            yield Comparison("Identity", f"{NEW_NAME} is: {found}", f"{NEW_NAME} is {OLD_NAME}")
        for summary in self.matches:
            if (sides := _declared_sides(summary)) and (teams := self._teams.get(summary.match)):
                inferred = ([player.name for player in group] for group in teams.groups)
                yield Comparison("Teams", _versus(inferred), _versus(sides))
        if ranked := sorted(self._ratings.keys() & LEVELS.keys(), key=lambda name: -self._ratings[name]):
            by_level = sorted(ranked, key=lambda name: -LEVELS[name])
            levels = ", ".join(f"{name} {LEVELS[name]}" for name in by_level)
            yield Comparison("Skill", f"best first: {', '.join(ranked)}", f"bot levels: {levels}")


def _declared_sides(summary: MatchSummary) -> list[list[str]]:
    sides: dict[str, list[str]] = {}
    for player in summary.players:
        if player.team:
            sides.setdefault(player.team, []).append(player.name)
    return list(sides.values()) if len(sides) > 1 else []


def _versus(sides: Iterable[list[str]]) -> str:
    return " v ".join(sorted(", ".join(sorted(side)) for side in sides))
