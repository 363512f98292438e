"""ReHLDS puts `S` and its `sv_logsecret` before a line. Without one, or to `logaddress`, it puts `log `."""

import socket
from contextlib import closing

from sidecar.sources.feed import WRONG_SECRET
from sidecar.sources.udp import UdpFeed
from tests.support import needs
from tests.support.waiting import wait_until

LINE = b'L 04/12/2024 - 19:00:42: "L A<2><STEAM_0:1:7><CT>" killed "Bo<4><BOT><TERRORIST>" with "ak47"'


def test_only_lines_with_the_secret_are_heard():
    port = needs.free_port()
    with closing(UdpFeed(f"udp://127.0.0.1:{port}", b"4711", None)) as feed:
        with socket.socket(type=socket.SOCK_DGRAM) as game:
            for prefix in (b"log ", b"S471", b"S4711"):
                game.sendto(b"\xff" * 4 + prefix + LINE + b"\n\0", ("127.0.0.1", port))
        wait_until(feed.unread_bytes)
        assert (feed.read().lines, feed.skips.take()) == ([LINE], {WRONG_SECRET: 2})
