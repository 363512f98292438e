"""What the store costs on each database: python -m tools.benchmarks.store

Simulated matches of 16 players go through the real pipeline. Two stores take turns, so that each commit
finds another's before it, as in a fleet. Writers take turns at one lock, so the time for which a commit holds
it bounds the matches that a fleet can end in a second. That time is wall time: use a quiet machine.
PostgreSQL is on loopback and syncs its log. Across a network, add the latency for each statement.
"""

import argparse
import random
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from threadpoolctl import threadpool_limits

from sidecar.pipeline import AGGREGATES, Pipeline
from sidecar.reconcile import reconcile
from sidecar.settings import AnalysisSettings
from sidecar.store import Store
from tests.support.invented import free_for_all
from tests.support.postgresql import Cluster

PLAYERS, REGULARS = 16, 200
SERVERS = [f"server{number}" for number in range(100)]


class Meter:
    def __init__(self):
        self.samples, self.sessions = defaultdict(list), []

    def now(self):
        return time.perf_counter(), time.process_time(), self.server_cpu()

    def server_cpu(self):
        """Linux counts it in nanoseconds."""
        return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in self.sessions) / 1e9

    def note(self, work, start):
        self.samples[work].append([end - begin for begin, end in zip(start, self.now(), strict=True)])

    @contextmanager
    def timing(self, work):
        start = self.now()
        yield
        self.note(work, start)


def commit(store, step, server, meter):
    backend, locked_at = store.database._backend, []
    begin = backend.begin_writing
    backend.begin_writing = lambda connection: (begin(connection), locked_at.append(meter.now()))
    with meter.timing("commit a match"):
        store.commit(step, server=server, send=True, reconcile=reconcile)
    meter.note("  of which, holding the lock", locked_at[0])
    backend.begin_writing = begin


def measure(state, matches):
    meter, dice = Meter(), random.Random(1)
    names = [f"Regular{number}" for number in range(REGULARS)]
    with Store(state, AGGREGATES) as one, Store(state, AGGREGATES) as two:
        if not isinstance(state, Path):
            meter.sessions = [store.database._backend._session.info.backend_pid for store in (one, two)]
        daemons = [(store, store.load()) for store in (one, two)]
        for number in range(matches):
            store, state_cache = daemons[number % 2]
            server = SERVERS[number % len(SERVERS)]
            pipeline = Pipeline(AnalysisSettings(), state_cache, server=server, periodic=False)
            for step in pipeline.feed(free_for_all(number, dice.sample(names, PLAYERS), seconds=600)):
                if step.record:
                    commit(store, step, server, meter)
            with meter.timing("refresh, with two new matches"):
                store.refresh(state_cache)
            with meter.timing("read and acknowledge its messages"):
                store.acknowledge([stamp for stamp, _ in store.pending(server, 100)])
        for _ in range(200):
            with meter.timing("idle refresh"):
                store.refresh(state_cache)
            with meter.timing("idle outbox poll, one server"):
                store.pending(server, 100)
            with meter.timing("outbox depths, 100 servers"):
                store.outbox_depths(SERVERS)
    return {
        work: [median(column) for column in zip(*rows, strict=True)] for work, rows in meter.samples.items()
    }


def report(name, medians):
    print(f"{name + ' (medians)':<36}{'wall ms':>9}{'own CPU ms':>12}{'server CPU ms':>15}")
    for work, (wall, cpu, server_cpu) in medians.items():
        print(f"{work:<36}{wall * 1000:>9.2f}{cpu * 1000:>12.2f}{server_cpu * 1000:>15.2f}")
    print(f"The lock allows at most {1 / medians['  of which, holding the lock'][0]:.0f} matches a second.\n")


def main():
    threadpool_limits(1)  # as the command does; idle BLAS threads would count as our CPU
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matches", type=int, default=100)
    matches = parser.parse_args().matches
    with tempfile.TemporaryDirectory() as folder:
        report("SQLite", measure(Path(folder), matches))
    with Cluster(fsync=True) as cluster:
        report("PostgreSQL", measure(cluster.database(), matches))
    print("Bar: 10,000 servers that each end a match in ten minutes need 17 a second.")


if __name__ == "__main__":
    main()
