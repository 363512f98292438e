"""A console's place on the network. Quick to import, so that a daemon can take the port and get going."""

import asyncio
import errno
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Collection
from contextlib import asynccontextmanager
from importlib import import_module
from time import monotonic

import structlog
from pydantic import SecretStr

from sidecar.bus import Address
from sidecar.console.web.policy import Policy, public_name
from sidecar.errors import SidecarError
from sidecar.settings import Settings

DEFAULT_PORT = 8470
_HEAD_START_S = 0.25


class Site:
    """Holds the port from the start: a browser that comes early waits, and is not refused.

    A console's own daemon must run with `settings`, which hold a made-up admin token if there was none.
    """

    def __init__(self, settings: Settings, *, own_daemon: bool) -> None:
        self._policy = Policy.of(settings, own_daemon=own_daemon)
        if self._policy.trusts_the_machine:
            settings = settings.model_copy(update={"admin_token": SecretStr(secrets.token_urlsafe())})
        self.settings = settings
        host, flag = settings.console.host, "--console-port" if own_daemon else "--port"
        self._socket = _listen(host.strip("[]"), settings.console.port, flag)
        name = public_name(host)
        self.address = f"http://{f'[{name}]' if ':' in name else name}:{self._socket.getsockname()[1]}"
        self.last_visit: float | None = None

    @property
    def announcement(self) -> str:
        public = f", and through your proxy at {self._policy.origin}" if self._policy.origin else ""
        return f"The console is at {self.address}{public}"

    def close(self) -> None:
        self._socket.close()

    @asynccontextmanager
    async def serving(
        self, broker: Address, server: str | None, among: Collection[str] = ()
    ) -> AsyncIterator[None]:
        from sidecar.console.web.gateway import Gateway
        from sidecar.console.web.serving import serving

        token = self.settings.admin_token
        gateway = Gateway(broker, server, token.get_secret_value() if token else None, among)
        async with serving(self._socket, gateway, self._policy, self._note_visit):
            yield

    @asynccontextmanager
    async def beside_daemon(self, broker: Awaitable[Address], *servers: str) -> AsyncIterator[None]:
        """Serves the daemon's own servers, once it has a broker. A failure is logged, and no more."""
        task = asyncio.create_task(self._accompany(broker, servers))
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])
            self.close()

    async def _accompany(self, broker: Awaitable[Address], servers: tuple[str, ...]) -> None:
        try:
            address = await asyncio.shield(broker)  # the daemon may yet set it after a cancellation
            await asyncio.sleep(_HEAD_START_S)  # an import would compete with the daemon's going online
            await asyncio.to_thread(import_module, "sidecar.console.web.serving")
            async with self.serving(address, servers[0] if len(servers) == 1 else None, servers):
                await asyncio.Event().wait()
        except Exception:
            structlog.get_logger().exception("the console has stopped; the daemon carries on")
            self.close()

    def _note_visit(self) -> None:
        self.last_visit = monotonic()


def _listen(host: str, port: int | None, flag: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        number = getattr(error, "errno", None)
        if number == errno.EADDRINUSE and port is None:
            return _listen(host, 0, flag)
        if number == errno.EADDRINUSE:
            raise SidecarError(f"the console's port {port} is taken: choose another with {flag}") from None
        if number == errno.EACCES:
            raise SidecarError(f"the console may not use port {port}: choose another with {flag}") from None
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise SidecarError(
            f"the console cannot listen on {host} ({cause}): its host must be an address of this machine"
        ) from None
