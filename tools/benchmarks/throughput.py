"""Lines per CPU-second, beside mtail on the same logs: python -m tools.benchmarks.throughput [PART...]

The two take turns, and each figure is the best of its runs. Start-up is left out on both sides: mtail's
time on an empty log is taken off, and ours is timed in a new process, after a few lines have made it import
what it needs. So our caches start cold, but for those lines.
"""

import argparse
import asyncio
import lzma
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tests.support.needs import corpus
from tools.benchmarks.mtail import Mtail, as_valid_utf8

COD_KILL = "^ *[0-9]+:[0-9]+ K;"
QUAKE_KILL = "^[ 0-9:]*Kill: "
HALF_LIFE_KILL = '^[^"]*"[^"]*" [^"]*killed "'


def to_events(logs):
    from sidecar.replay import read_events

    start = time.process_time()
    for log in logs:
        for _ in read_events([log]):
            pass
    return time.process_time() - start


def replay(*flags, logs):
    from sidecar.cli import sidecar

    start = time.process_time()
    sidecar.main(["replay", *map(str, logs), *flags], standalone_mode=False)
    return time.process_time() - start


def catch_up(logs):
    """The whole daemon on a new SQLite store, from being ready until it says that it has caught up."""
    import structlog

    from sidecar.cli.options import seldom_collecting, settings_from
    from sidecar.daemon import serve

    times = []

    async def run(state):
        loop, stop = asyncio.get_running_loop(), asyncio.Event()

        def listen(_logger, level, entry):
            if level == "error" or entry["event"].startswith("caught up"):
                times.append(entry if level == "error" else time.process_time())
                loop.call_soon_threadsafe(stop.set)
            raise structlog.DropEvent

        settings = settings_from(None, state=state, embedded_port=0)
        structlog.configure(processors=[listen])
        names = list(map(str, logs))
        await serve(names, settings, stop=stop, ready=lambda _: times.append(time.process_time()))

    with tempfile.TemporaryDirectory() as state, seldom_collecting():  # as the command does
        asyncio.run(asyncio.wait_for(run(state), 150))
    assert all(isinstance(each, float) for each in times), times
    return times[1] - times[0]


@dataclass(frozen=True)
class Part:
    logs: str
    """A glob in the corpus."""
    kill: str
    work: Callable = to_events
    bar: float | None = 1.0
    warm_up_lines: int = 20


COD2 = "communities/cod2-friends/*.xz"
WHOLE_MATCHES = 2000
PARTS = {
    "cod2": Part(COD2, COD_KILL),
    "cod4": Part("communities/cod4-clan/*.xz", COD_KILL),
    "openarena": Part("communities/openarena-office/*.xz", QUAKE_KILL),
    "urbanterror": Part("communities/urbanterror-league/*.xz", QUAKE_KILL),
    "cs2": Part("source/cs2-*.xz", HALF_LIFE_KILL),
    "csgo": Part("source/csgo-*.xz", HALF_LIFE_KILL),
    "tf2": Part("source/tf2-*.xz", HALF_LIFE_KILL),
    "tfc": Part("source/tfc-*.xz", HALF_LIFE_KILL),
    "report": Part(COD2, COD_KILL, replay, 0.15, WHOLE_MATCHES),
    "json": Part(COD2, COD_KILL, partial(replay, "--json"), None, WHOLE_MATCHES),
    "catch-up": Part(COD2, COD_KILL, catch_up, 0.15, WHOLE_MATCHES),
}


def warmed_up(work, opening, logs):
    for library in ("OMP", "OPENBLAS", "MKL"):  # as the command does
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        work(logs=[opening])
        return work(logs=logs)


def in_new_process(*call):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(*call).result()


def measure(part, packed, runs):
    """The number of lines, and our and mtail's lines per CPU-second. We read the bytes as they are."""
    texts = [lzma.decompress(path.read_bytes()) for path in packed]
    whole = b"".join(text if text.endswith(b"\n") else text + b"\n" for text in texts)
    lines = whole.count(b"\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        logs = [folder / f"{number}.log" for number in range(len(texts))]
        for log, text in zip(logs, texts, strict=True):
            log.write_bytes(text)
        opening = folder / "opening.log"
        opening.write_bytes(b"\n".join([*texts[0].split(b"\n")[: part.warm_up_lines], b""]))
        mtail = Mtail(folder / "mtail", as_valid_utf8(whole), part.kill)
        ours, theirs = [], []
        for _ in range(runs):
            theirs.append(mtail.lines_per_cpu_s())
            ours.append(lines / in_new_process(warmed_up, part.work, opening, logs))
    return lines, max(ours), max(theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    print(f"{'part':12} {'lines':>8} {'ours/s':>10} {'mtail/s':>10} {'ratio':>6} {'bar':>5}")
    for name in options.parts or PARTS:
        part = PARTS[name]
        lines, ours, theirs = measure(part, sorted(corpus().glob(part.logs)), options.runs)
        verdict = f"{part.bar:5.2f} {'met' if ours >= part.bar * theirs else 'MISSED'}" if part.bar else ""
        print(
            f"{name:12} {lines:8,} {ours:10,.0f} {theirs:10,.0f} {ours / theirs:6.3f} {verdict}", flush=True
        )


if __name__ == "__main__":
    main()
