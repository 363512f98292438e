"""Runs the daemon, its broker, the web console and the terminal view while the recording plays."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from rich.console import Console

from sidecar.console.terminal import watch
from sidecar.console.web.site import Site
from sidecar.daemon import serve
from sidecar.demo import recording
from sidecar.demo.narrator import DemoRecap, Narrator
from sidecar.demo.recording import CAPTIONS
from sidecar.errors import SidecarError
from sidecar.messages import MatchMessage
from sidecar.mqtt import Address, Connected, Delivery, Subscriber
from sidecar.mqtt.subscriber import News
from sidecar.settings import AnalysisSettings, ConsoleSettings, Settings

SERVER = "demo"
READING_TIME_S = 2.0
PATIENCE_S = 60.0
INVITATION_S = 30.0
ABSENCE_S = 180.0  # a page in a hidden tab asks for nothing


async def run_demo(
    interrupted: asyncio.Event, *, speed: float, port: int, console: ConsoleSettings, stay: bool
) -> None:
    """Uses none of the user's own settings or state, and leaves nothing behind."""
    narrator = Narrator(Console(highlight=False))
    with TemporaryDirectory(prefix="sidecar-demo-") as folder:
        log = Path(folder, "sidecar.jsonl")
        log.touch()
        settings = Settings(
            server=SERVER,
            state=Path(folder, "state"),
            embedded_port=port,
            analysis=AnalysisSettings(include_bots=True),
            console=console,
        )
        site = Site(settings, own_daemon=True) if console.enabled else None
        show = _Show(narrator, log, speed, site, stay)
        stop = asyncio.Event()
        daemon = asyncio.create_task(serve([str(log)], settings, stop=stop, ready=show.broker.set_result))
        try:
            # The views end before the daemon, so that they never report a lost broker.
            async with (
                site.beside_daemon(show.broker, SERVER) if site else nullcontext(),
                _meanwhile(show.run()) as showing,
                _meanwhile(interrupted.wait()) as interruption,
            ):
                await asyncio.wait([daemon, showing, interruption], return_when=asyncio.FIRST_COMPLETED)
        finally:
            stop.set()
            await daemon
    narrator.suggest()


class _Show:
    def __init__(self, narrator: Narrator, log: Path, speed: float, site: Site | None, stay: bool) -> None:
        self.broker: asyncio.Future[Address] = asyncio.get_running_loop().create_future()
        self.recap = DemoRecap()
        self.over = asyncio.Event()
        self._subscribed = asyncio.Event()
        self._begun: set[str] = set()
        self._narrator = narrator
        self._log = log
        self._speed = speed
        self._site = site
        self._stay = stay

    async def run(self) -> None:
        bursts = recording.load()
        address = await asyncio.shield(self.broker)  # the daemon may yet set it after a cancellation
        self._narrator.introduce(address, SERVER, length_s=bursts[-1].at_s, speed=self._speed)
        invitation = self._site.how_to_sign_in if self._site else None
        if self._site:
            self._narrator.invite(self._site.address, self._site.how_to_sign_in)
        async with _meanwhile(Subscriber(address, SERVER, self._hear).run()):
            await _expect(self._subscribed, "could not subscribe to its own broker")
            await asyncio.sleep(READING_TIME_S)
            async with _meanwhile(
                watch(address, SERVER, console=self._narrator.console, footer=invitation, brief=True)
            ):
                await recording.play(bursts, self._log, self._speed)
                await _expect(self.over, "never heard the end of its last match")
                await asyncio.sleep(1)  # for the results that follow the match's end
        self._narrator.compare(self.recap.comparisons())
        if self._stay:
            self._narrator.say("\nThe recording is over. Ctrl-C ends the demo.")
            if self._site:
                self._narrator.invite(self._site.address, self._site.how_to_sign_in)
            await asyncio.Event().wait()
        elif self._site:
            await self._wait_for_visitors(self._site)

    async def _wait_for_visitors(self, site: Site) -> None:
        """Someone who watched the terminal gets time to open the console. A script is not kept waiting."""
        if site.last_visit is None and not self._narrator.console.is_terminal:
            return
        self._narrator.say(f"\nCheck the alerts, and decide on them: {site.address}/alerts", "bold")
        self._narrator.say_unbroken(site.how_to_sign_in, "bold")
        self._narrator.say(
            f"The demo waits {INVITATION_S:.0f} seconds, and stays while you look. Ctrl-C ends it."
        )
        await asyncio.sleep(INVITATION_S)
        while site.last_visit is not None and (left := site.last_visit + ABSENCE_S - monotonic()) > 0:
            await asyncio.sleep(left)

    def _hear(self, news: News) -> None:
        if isinstance(news, Connected):
            self._subscribed.set()
        elif isinstance(news, Delivery) and news.message:
            self.recap.hear(news.message)
            if isinstance(news.message, MatchMessage) and news.message.match not in self._begun:
                self._narrator.announce(len(self._begun))
                self._begun.add(news.message.match)
            if len(self.recap.matches) == len(CAPTIONS):
                self.over.set()


@asynccontextmanager
async def _meanwhile(work: Coroutine[None, None, object]) -> AsyncIterator[asyncio.Task[object]]:
    """Runs `work` until the block ends, and then raises its error, if it had one."""
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()


async def _expect(event: asyncio.Event, otherwise: str) -> None:
    try:
        await asyncio.wait_for(event.wait(), PATIENCE_S)
    except TimeoutError:
        raise SidecarError(f"the demo {otherwise}") from None
