"""Decides which of the senders to an HTTP feed is heard.

Servers in containers on one host may all give the same address, so a new run at the sender's address is
either its restart or a second server. It is a second server if the first shows that it is still there.
A refusal costs a restarted game nothing, since it sends its lines again until it gets 200.
"""

from asyncio import BaseTransport
from collections import deque
from enum import Enum, auto

from sidecar.sources.feed import SILENCE_S
from sidecar.sources.posts import Place, Post, carries_on

RESTART_S = 4.0
"""How long the sender has to show that it is still there. The game waits 10 s for an answer."""


class Verdict(Enum):
    SAME_STREAM = auto()
    NEW_STREAM = auto()
    WAIT = auto()
    REFUSE = auto()


class Admission:
    def __init__(self, now: float) -> None:
        self._heard = now
        self._connection: BaseTransport | None = None
        self._newcomer: tuple[str, float] | None = None
        """A run that may be a restart, and when it first posted."""
        self._others: deque[str] = deque(maxlen=64)
        """Runs that are known not to be a restart."""

    def judge(self, place: Place, post: Post, connection: BaseTransport | None, now: float) -> Verdict:
        held = self._connection
        is_connected = held is not None and held is not connection and not held.is_closing()
        at_address = place.server == post.server and place.label in (None, post.label)
        if not place.server or (at_address and _is_same_run(place, post, is_connected=is_connected)):
            if self._newcomer:
                self._others.append(self._newcomer[0])
            return self._hear(Verdict.SAME_STREAM, connection, now)
        if now - self._heard < SILENCE_S:
            may_be_restart = post.has_token or post.begin == 0
            if not at_address or not may_be_restart or is_connected or post.instance in self._others:
                return Verdict.REFUSE
            self._newcomer = run, since = self._newcomer or (post.instance, now)
            if now - since < RESTART_S:
                return Verdict.WAIT if post.has_token and run == post.instance else Verdict.REFUSE
        if place.instance != post.instance:
            self._others.append(place.instance)
        return self._hear(Verdict.NEW_STREAM, connection, now)

    def _hear(self, verdict: Verdict, connection: BaseTransport | None, now: float) -> Verdict:
        self._heard, self._connection, self._newcomer = now, connection, None
        return verdict


def _is_same_run(place: Place, post: Post, *, is_connected: bool) -> bool:
    if place.instance != post.instance:
        return False
    if post.has_token:
        return True
    return not is_connected if post.begin is None else carries_on(place, post)
