"""A made-up alert, to see that a hook works."""

import secrets
from collections.abc import Sequence

from sidecar.messages import Alert, Player, seal
from sidecar.notify.hook import Announcement, Hook, Result, open_session


async def try_hooks(hooks: Sequence[Hook], server: str, console: str | None) -> dict[str, Result]:
    """One request to each, whatever its filters."""
    alert = Alert(
        match="test",
        t=0,
        final=True,
        kind="pact",
        case=f"test-{secrets.token_hex(4)}",
        revision=1,
        state="open",
        players=[Player(id=f"x-test{n}", name=f"Test player {n}", verified=False) for n in (1, 2)],
        p=0.9,
        reason="This is a test from sidecar notify-test. Nobody is suspected of anything.",
        evidence={},
    )
    seal(alert, server)
    announcement = Announcement("test", alert, console)
    async with open_session() as session:
        return {hook.name: await hook.post(session, announcement) for hook in hooks}
