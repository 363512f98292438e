"""Erasing players from the whole state folder."""

import time
from collections.abc import Collection
from pathlib import Path

from sidecar.admin.scrubbing import scrub
from sidecar.knowledge import Knowledge
from sidecar.store import Journal, Store
from sidecar.store.erasure import Erasure
from sidecar.store.journal import JournalInUse, journalled_servers

DAEMON_WAIT_S = 10.0


def scrub_journals(
    store: Store, state: Path, *, skip: Collection[str] = (), wait_s: float = DAEMON_WAIT_S
) -> list[str]:
    """Does a stopped server's journal, and waits for a daemon to do its own. Returns those not yet done."""
    waiting = [server for server in journalled_servers(state) if server not in skip]
    if not waiting:
        return []
    knowledge, deadline = store.load(), time.monotonic() + wait_s
    while True:
        waiting = [server for server in waiting if not _scrubbed(store, state, server, knowledge)]
        if not waiting or time.monotonic() >= deadline:
            return waiting


def _scrubbed(store: Store, state: Path, server: str, knowledge: Knowledge) -> bool:
    try:
        with Journal(state, server) as journal:
            scrub(journal, knowledge)
    except JournalInUse:  # which took half a second to find out
        return store.is_scrubbed(server)
    return True


def warnings(erasure: Erasure, unscrubbed: Collection[str]) -> list[str]:
    """What the admin has yet to do, or to wait for."""
    return [
        *(
            f"The model {name} had learned from them and is withdrawn. The shipped model serves until a"
            " refit without them beats it, or you run `sidecar train skill` again."
            for name in erasure.withdrawn
        ),
        *(
            f"The daemon for {server} has not yet masked them in its journal. It does so as soon as it can."
            for server in unscrubbed
        ),
    ]
