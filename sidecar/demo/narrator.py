"""What the demo says around the live view."""

from collections.abc import Iterable
from dataclasses import dataclass

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sidecar.demo.recap import Comparison
from sidecar.demo.story import CAPTIONS, OLD_NAME
from sidecar.messages import topic_of
from sidecar.mqtt import Address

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
        self.say("The daemon saw only the log. But these are bots, the pact was staged, and")
        self.say(f"{OLD_NAME} was picked afterwards as the easiest to recognise. So this shows")
        self.say("how it works, not how well it does on people.")

    def suggest(self) -> None:
        self.say("\nTry next:", "bold")
        width = max(map(len, _NEXT))
        for command, purpose in _NEXT.items():
            self.console.print(Text.assemble((f"  {command:{width}}  ", "cyan"), purpose))
