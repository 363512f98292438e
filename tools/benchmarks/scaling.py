"""What ten times the log, the profiles or the pairs costs: python -m tools.benchmarks.scaling [PART...]

All play is simulated, and no match repeats another. Each run is a new process with every analysis and no
store. Times are CPU, the best of the runs, with imports and the making of the play left out.
"""

import argparse
import gc
import multiprocessing
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from statistics import median

import msgspec
import structlog

from sidecar.pipeline import Pipeline
from sidecar.replay.driver import refit_after
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache
from tests.support.regulars import match
from tools.benchmarks.identity import MAPS, PLAYERS, crowd

MAX_RATIO = 11
FLAT_MEMORY = 1.1
MATCHES = 8
"""Enough to include one refit of the identity metric."""


@dataclass
class Cost:
    seconds: float = 0.0
    peak_mb: float = 0.0
    ticks_ms: list = field(default_factory=list)
    ends_ms: list = field(default_factory=list)


def play(state_cache, seeds, *, players=PLAYERS, periodic=True):
    pipeline, cost = Pipeline(AnalysisSettings(), state_cache, periodic=periodic), Cost()
    gc.collect()
    gc.freeze()
    for seed in seeds:
        start, *events = match({f"guest{n}": n % 8 for n in range(players)}, seed, turns=100)
        last = time.process_time()
        for step in pipeline.feed([msgspec.structs.replace(start, map=MAPS[seed % len(MAPS)]), *events]):
            if step.publications:
                (cost.ends_ms if step.record else cost.ticks_ms).append((time.process_time() - last) * 1000)
            state_cache.learn(step.record, step.cases)
            refit_after(step, pipeline, None)
            now = time.process_time()
            cost.seconds, last = cost.seconds + now - last, now
    cost.peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return cost


def log_of(matches):
    play(StateCache(), range(30), players=8, periodic=False)  # as far as a refit, which imports more
    return play(StateCache(), range(matches), players=8, periodic=False)


def profiles_of(size):
    state_cache = crowd(size)
    play(state_cache, [0])
    return play(state_cache, range(1, 1 + MATCHES))


def lobby_of(pairs):
    players, state_cache = round(0.5 + (0.25 + 2 * pairs) ** 0.5), StateCache()
    play(state_cache, [0], players=players)
    return play(state_cache, range(1, 1 + MATCHES), players=players)


def stored_pairs_of(pairs):
    """Every ledger about pairs is filled with copies of its states, about other people."""
    state_cache = StateCache()
    play(state_cache, range(2))
    for table in state_cache.tables.values():
        if states := [state for (_, other), state in table.states.items() if other]:
            for number in range(pairs):
                table.put(
                    (f"n-{number // 20}", f"n-{number // 20}-{number % 20}"), states[number % len(states)]
                )
    play(state_cache, [2])
    return play(state_cache, range(3, 3 + MATCHES))


PARTS = {
    "log": ("matches in the log", log_of, 60),
    "profiles": ("stored profiles", profiles_of, 1000),
    "lobby": ("pairs in the lobby", lobby_of, 78),
    "pairs": ("stored pairs", stored_pairs_of, 10_000),
}


def quietly(work, size):
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    return work(size)


def best_of(runs, work, size):
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        costs = [pool.submit(quietly, work, size).result() for _ in range(runs)]
    return min(costs, key=lambda cost: cost.seconds)


def verdict(what, ratio, bar):
    return f"  {what}: {ratio:.2f} x, bar {bar} x: {'met' if ratio <= bar else 'MISSED'}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--runs", type=int, default=2)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line sets it
    print(f"{'':28}{'CPU s':>7}{'peak MB':>9}{'tick ms':>9}{'match end ms':>14}{'slowest step ms':>17}")
    for part in arguments.parts or PARTS:
        label, work, size = PARTS[part]
        small, large = (best_of(arguments.runs, work, each) for each in (size, 10 * size))
        for each, cost in ((size, small), (10 * size, large)):
            tick = f"{median(cost.ticks_ms):.1f}" if cost.ticks_ms else "-"
            print(
                f"{f'{each:,} {label}':28}{cost.seconds:7.2f}{cost.peak_mb:9.0f}{tick:>9}"
                f"{median(cost.ends_ms):14.1f}{max(cost.ticks_ms + cost.ends_ms):17.0f}"
            )
        print(verdict("time", large.seconds / small.seconds, MAX_RATIO))
        if part == "log":
            print(verdict("memory", large.peak_mb / small.peak_mb, FLAT_MEMORY))


if __name__ == "__main__":
    main()
