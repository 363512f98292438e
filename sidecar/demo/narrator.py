"""What the demo says around the live view, and its closing comparison of findings with the truth."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sidecar.alert_kinds import AliasEvidence
from sidecar.console.clues import for_and_against, odds
from sidecar.console.wording import chance
from sidecar.demo.recording import CAPTIONS, LEVELS, NEW_NAME, NEWCOMER, NEWCOMER_LEVEL, OLD_NAME, PACT
from sidecar.messages import Alert, MatchSummary, Message, Skill, Teams, topic_of
from sidecar.mqtt import Address

_CLUES_SHOWN = 4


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
        if clues := self._clues():
            yield Comparison("Clues", clues, "the same bot in the same skin, under a name that we disguised")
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

    def _clues(self) -> str:
        """The strongest for each alias that stands, a line for each."""
        lines = []
        for alert in self._cases.values():
            if alert.kind == "alias" and alert.state == "open" and alert.evidence.get("clues"):
                supporting, _ = for_and_against(AliasEvidence.model_validate(alert.evidence).clues)
                lines += [f"{clue.text} (odds {odds(clue.weight)})" for clue in supporting[:_CLUES_SHOWN]]
        return "\n".join(lines)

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


_NEXT = {
    "sidecar replay games.log": "a report on a log of your own",
    "sidecar run games.log": "follow a live server, and publish",
    "sidecar tap install": "log movement and aim on an OpenArena server",
    "sidecar watch": "this view, beside `sidecar run`",
}


@dataclass(frozen=True, slots=True)
class Narrator:
    console: Console

    def say(self, text: str, style: str = "") -> None:
        self.console.print(Text(text, style=style))

    def say_unbroken(self, text: str, style: str) -> None:
        """For a command or a link, which a line break would spoil."""
        self.console.print(Text(text, style=style), soft_wrap=True)

    def invite(self, address: str, how_to_sign_in: str) -> None:
        self.say_unbroken(f"Open the console in a browser: {address}\n{how_to_sign_in}\n", "bold")

    def introduce(self, address: Address, server: str, *, length_s: float, speed: float) -> None:
        self.say(
            f"{length_s / 60:.0f} minutes of OpenArena bots, sped up {speed:g} times: "
            f"{length_s / speed:.0f} seconds. Ctrl-C stops it.",
            "bold",
        )
        self.say("The log was recorded by the tap. The daemon, its broker and the view are real.")
        self.say("To subscribe from another terminal, to the ratings or to everything:")
        topics = topic_of(server, "#")
        for command in (
            f'mosquitto_sub -h {address.host} -p {address.port} -v -t "{topics}"',
            f"sidecar watch --broker {address}",
        ):
            self.say_unbroken(f"  {command}", "cyan")
        self.say("")

    def announce(self, match: int) -> None:
        self.say(f"Match {match + 1} of {len(CAPTIONS)}: {CAPTIONS[match]}", "bold")

    def compare(self, comparisons: Iterable[Comparison]) -> None:
        table = Table.grid(padding=(0, 2))
        table.add_column(style="bold")
        for each in comparisons:
            table.add_row(each.subject, "found", Text(each.found))
            table.add_row("", "truth", Text(each.truth), style="dim")
        self.console.print(table)
        self.say("The daemon saw only the log. But these are bots, and we staged the pact and")
        self.say(f"the return: {OLD_NAME} is the easiest of them to recognise, kept the same skin")
        self.say("and took a thin disguise. So this shows how it works, not how well it does")
        self.say("on people.")

    def suggest(self) -> None:
        self.say("\nTry next:", "bold")
        width = max(map(len, _NEXT))
        for command, purpose in _NEXT.items():
            self.console.print(Text.assemble((f"  {command:{width}}  ", "cyan"), purpose))
