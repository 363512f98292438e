"""Erasing players from the journals, and saying what is left."""

import time
from collections.abc import Collection, Sequence
from pathlib import Path

from sidecar.admin.scrubbing import scrub
from sidecar.knowledge import Knowledge
from sidecar.store import Journal, Store
from sidecar.store.erasure import Erasure
from sidecar.store.journal import JournalInUse, journalled_servers

DAEMON_WAIT_S = 10.0
_SERVERS_NAMED = 10


def scrub_journals(
    store: Store, state: Path, *, skip: Collection[str] = (), wait_s: float = DAEMON_WAIT_S
) -> list[str]:
    """Does a stopped server's journal in this folder, and waits for daemons, anywhere, to do their own.

    Returns the servers that are not yet done.
    """
    waiting = [server for server in journalled_servers(state) if server not in skip]
    here = {*waiting, *skip}
    knowledge, deadline = store.load() if waiting else Knowledge(), time.monotonic() + wait_s
    while True:
        waiting = [server for server in waiting if not _scrubbed(store, state, server, knowledge)]
        left = waiting + [server for server in store.unscrubbed_anywhere() if server not in here]
        if not left or time.monotonic() >= deadline:
            return left
        time.sleep(0.1)


def _scrubbed(store: Store, state: Path, server: str, knowledge: Knowledge) -> bool:
    try:
        with Journal(state, server) as journal:
            scrub(journal, knowledge)
    except JournalInUse:  # which took half a second to find out
        return store.is_scrubbed(server)
    return True


def warnings(erasure: Erasure, unscrubbed: Sequence[str]) -> list[str]:
    """What the admin has yet to do, or to wait for."""
    left = [
        f"The model {name} had learned from them and is withdrawn. The shipped model serves until a"
        " refit without them beats it, or you run `sidecar train skill` again."
        for name in erasure.withdrawn
    ]
    if unscrubbed:
        more = len(unscrubbed) - _SERVERS_NAMED
        servers = ", ".join(unscrubbed[:_SERVERS_NAMED]) + (f" and {more} more" if more > 0 else "")
        left.append(
            f"The daemon for {servers} has not yet masked them in its journal. A running daemon does so as"
            " soon as it can, and a stopped one when it next starts."
        )
    if not erasure.overwritten:
        left.append(
            "PostgreSQL keeps the deleted bytes in its files and its write-ahead log until it reuses the"
            " space, and in its archives and backups until you delete those."
        )
    return left
