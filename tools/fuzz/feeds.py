"""Coverage-guided fuzzing of the feeds: `python tools/fuzz/feeds.py udp|http -max_total_time=120`."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["sidecar"]):
    from sidecar.sources.http import PostPosition, advance, carries_secret, parse_post
    from sidecar.sources.udp import parse_datagram


UDP_SEEDS = [
    b"\xff" * 4 + kind + b"L 01/02/2020 - 03:04:05: " + text + b"\n\0"
    for kind in (b"R", b"S17", b"S18", b"log ")
    for text in (b'"a<2><BOT><CT>" say "b\nc"', b"x" * 8200)
]


def udp(data):
    for packet in (data, b"\xff" * 4 + data):
        for secret in (None, b"17"):
            if isinstance(line := parse_datagram(packet, secret), bytes):
                assert not set(line) & {0, 10}
                assert not secret or packet[4:9] == b"S17L "


def http(data):
    fuzz, place = atheris.FuzzedDataProvider(data), PostPosition()
    carries_secret(fuzz.ConsumeUnicode(30), b"17")
    for _ in range(3):
        names = ("X-LogBytes-BeginOffset", "X-Server-Addr", "X-Server-Instance-Token")
        headers = {name: fuzz.ConsumeUnicode(fuzz.ConsumeIntInRange(0, 20)) for name in names}
        post = parse_post("127.0.0.1", "/", headers, fuzz.ConsumeBytes(20))
        place, fresh = advance(place, post)
        assert post.body.endswith(fresh)
        assert post.begin is None or advance(place, post) == (place, b"")


if __name__ == "__main__":
    target = {"udp": udp, "http": http}[sys.argv.pop(1)]
    with tempfile.TemporaryDirectory() as seeds:
        for number, seed in enumerate(UDP_SEEDS if target is udp else []):
            Path(seeds, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, seeds], target)
        atheris.Fuzz()
