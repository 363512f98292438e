import random
import socket
from contextlib import suppress

import pytest

from sidecar.mqtt.read_ahead import ReadAhead


@pytest.mark.parametrize("seed", range(5))
def test_every_byte_comes_once_and_in_order_and_then_the_end(seed):
    dice, (near, far) = random.Random(seed), socket.socketpair()
    near.setblocking(False)
    ahead, pieces, sent = ReadAhead(near.recv), [], b""

    def read_packets():
        with suppress(BlockingIOError):
            pieces.append(ahead.take(most := dice.choice([1, 1, 300, 20_000])))
            assert len(pieces[-1]) <= most
        return True

    with near, far:
        for _ in range(50):
            far.sendall(data := dice.randbytes(dice.choice([0, 1, 5000])))
            sent += data
            ahead.feed(read_packets)
            assert b"".join(pieces) == sent
        assert all(pieces)
        far.close()
        ahead.feed(read_packets)
    assert pieces[-1] == b""


def test_a_flood_is_read_once_a_turn():
    reads = []
    ahead = ReadAhead(lambda size: reads.append(size) or bytes(size))

    def read_packets():
        assert len(reads) <= 1
        with suppress(BlockingIOError):
            for size in (1, 1, 97):
                ahead.take(size)
        return True

    ahead.feed(read_packets)
    assert len(reads) == 1
