"""What the daemon concluded, set beside what is known to be true of the recording."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from sidecar.console.wording import chance
from sidecar.demo.story import LEVELS, NEW_NAME, NEWCOMER, NEWCOMER_LEVEL, OLD_NAME, PACT
from sidecar.messages import Alert, MatchSummary, Message, Skill, Teams


@dataclass(frozen=True, slots=True)
class Comparison:
    subject: str
    found: str
    truth: str


@dataclass(slots=True)
class DemoRecap:
    """Built from published messages alone, so it reports a wrong answer as readily as a right one."""

    matches: list[MatchSummary] = field(default_factory=list)
    _teams: dict[str, Teams] = field(default_factory=dict)
    _skills: dict[str, Skill] = field(default_factory=dict)
    _cases: dict[str, Alert] = field(default_factory=dict)

    def hear(self, message: Message) -> None:
        match message:
            case MatchSummary():
                self.matches.append(message)
            case Teams():
                self._teams[message.match] = message
            case Skill(mode_kind="ffa"):
                self._skills[message.player.name] = message
            case Alert():
                self._cases[message.case] = message

    def comparisons(self) -> Iterator[Comparison]:
        yield Comparison("Identity", self._alerts("alias", " is "), f"{NEW_NAME} is {OLD_NAME}")
        yield Comparison("Pact", self._alerts("pact", " and "), " and ".join(PACT))
        for summary in self.matches:
            if (sides := _declared_sides(summary)) and (teams := self._teams.get(summary.match)):
                inferred = ([player.name for player in group] for group in teams.groups)
                yield Comparison("Teams", _versus(inferred), _versus(sides))
        if ranked := sorted(self._skills.keys() & LEVELS.keys(), key=lambda name: -self._skills[name].rating):
            by_level = sorted(ranked, key=lambda name: -LEVELS[name])
            levels = ", ".join(f"{name} {LEVELS[name]}" for name in by_level)
            yield Comparison("Skill", f"best first: {', '.join(ranked)}", f"bot levels: {levels}")
        if skill := self._skills.get(NEWCOMER):
            found = f"{NEWCOMER} is rated {skill.rating:.1f} ± {skill.sigma:.1f}: {skill.tier}"
            yield Comparison("Newcomer", found, f"bot level {NEWCOMER_LEVEL} of 5")

    def _alerts(self, kind: str, link: str) -> str:
        """Every case that stands, the false ones too."""
        standing = [
            f"{link.join(player.name for player in alert.players)} ({chance(alert.p)})"
            for alert in self._cases.values()
            if alert.kind == kind and alert.state == "open"
        ]
        return f"{kind} alert: {'; '.join(standing)}" if standing else f"no {kind} alert"


def _declared_sides(summary: MatchSummary) -> list[list[str]]:
    sides: dict[str, list[str]] = {}
    for player in summary.players:
        if player.team:
            sides.setdefault(player.team, []).append(player.name)
    return list(sides.values()) if len(sides) > 1 else []


def _versus(sides: Iterable[list[str]]) -> str:
    return " v ".join(sorted(", ".join(sorted(side)) for side in sides))
