"""Serves paho's small reads, three for each packet, from one larger read of the socket."""

from collections.abc import Callable

_BYTES = 8192
"""Few enough packets that the queues behind them get a turn before they fill."""


class ReadAhead:
    def __init__(self, receive: Callable[[int], bytes]) -> None:
        self._receive = receive
        self._unread = bytearray()
        self._may_receive = False

    def feed(self, read_packets: Callable[[], bool]) -> None:
        """Reads the socket once, however much is arriving. `read_packets` returns False once it is closed."""
        self._may_receive = True
        while read_packets() and self._unread:
            pass

    def take(self, most: int) -> bytes:
        """As `recv` on a socket that does not block."""
        if not self._unread:
            if not self._may_receive:
                raise BlockingIOError
            self._may_receive = False
            self._unread += self._receive(max(most, _BYTES))
        taken = bytes(self._unread[:most])
        del self._unread[:most]
        return taken
