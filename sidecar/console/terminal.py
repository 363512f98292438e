"""`sidecar watch`: keeps a board from the broker's messages, and shows it."""

import asyncio
from contextlib import suppress

from pydantic import ValidationError
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from sidecar.console import wording
from sidecar.console.board import Board
from sidecar.console.drawing import draw
from sidecar.console.text import printable
from sidecar.errors import SidecarError
from sidecar.messages import Alert, Message, Skill, Status
from sidecar.mqtt import Address, Connected, Delivery, Disconnected, Subscriber
from sidecar.mqtt.subscriber import GUEST_ADVICE

_FRAME_S = 0.25
_INBOX_LIMIT = 50


async def watch(
    address: Address,
    server: str | None,
    *,
    console: Console | None = None,
    footer: str | None = None,
    brief: bool = False,
) -> None:
    """Shows one server, or all, until it is cancelled: a live table on a terminal, plain lines elsewhere.

    If `brief`, those lines leave out the ratings made in mid-match.
    """
    await _Watch(address, server, console or Console(), footer, brief).run()


class _Watch:
    def __init__(
        self, address: Address, server: str | None, console: Console, footer: str | None, brief: bool
    ) -> None:
        self._footer, self._brief = footer, brief
        self._address, self._server, self._console = address, server, console
        self._plain = not console.is_terminal or console.is_dumb_terminal
        self._board = Board()
        self._subscriber = Subscriber(address, server, self._hear)
        self._tasks = asyncio.TaskGroup()
        self._stale = True

    async def run(self) -> None:
        async with self._tasks:
            self._tasks.create_task(self._subscriber.run())
            await (self._advise() if self._plain else self._animate())

    def _hear(self, news: Connected | Disconnected | Delivery) -> None:
        self._stale = True
        if self._board.hear(news) and isinstance(news, Delivery):
            self._tell(news.server, news.message)
            if isinstance(news.message, Status) and news.message.state == "online":
                self._tasks.create_task(self._fetch_inbox(news.server))

    async def _fetch_inbox(self, server: str) -> None:
        """Alerts are not retained, so those from before we listened have to be asked for."""
        try:
            inbox = await self._subscriber.request(server, "alerts", {"limit": _INBOX_LIMIT})
        except SidecarError as error:
            if board := self._board.servers.get(server):
                board.inbox_problem = str(error)
                self._print(f"{server} earlier alerts are unknown: {error}")
        else:
            if board := self._board.servers.get(server):
                for alert in board.take_inbox(_alerts_in(inbox)):
                    self._tell(server, alert)
        self._stale = True

    def _tell(self, server: str, message: Message | None) -> None:
        if self._brief and isinstance(message, Skill) and not message.final:
            return
        if self._plain and (sentence := wording.sentence(message)):
            self._print(f"{server} {sentence}")

    def _print(self, line: str) -> None:
        if self._plain:
            self._console.out(printable(line), highlight=False)

    async def _advise(self) -> None:
        said = None
        while True:
            await asyncio.sleep(2 * _FRAME_S)
            advice = wording.advice(self._board, self._address, self._server)
            if advice and advice != said:
                self._print(advice)
            said = advice

    async def _animate(self) -> None:
        size = None
        with Live(console=self._console, auto_refresh=False) as live:
            try:
                while True:
                    if self._stale or size != self._console.size:
                        self._stale, size = False, self._console.size
                        live.update(self._picture(), refresh=True)
                    await asyncio.sleep(_FRAME_S)
            finally:
                live.update(self._picture())  # this one stays on the screen

    def _picture(self) -> RenderableType:
        advice = wording.advice(self._board, self._address, self._server)
        width, height = self._console.size
        footer = f"Ratings only: {GUEST_ADVICE}." if self._subscriber.is_guest else self._footer
        if footer is None:
            return draw(self._board, advice, width, height)
        lines = Text(footer, style="bold").wrap(self._console, width)
        return Group(draw(self._board, advice, width, height - len(lines)), lines)


def _alerts_in(inbox: object) -> list[Alert]:
    alerts = []
    for payload in inbox if isinstance(inbox, list) else []:
        with suppress(ValidationError):
            alerts.append(Alert.model_validate(payload))
    return alerts
