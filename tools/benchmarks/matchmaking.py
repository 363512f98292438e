"""What a matchmaking request costs: python -m tools.benchmarks.matchmaking

From the request's bytes to the response's, through the daemon's own handlers, without a broker. Ratings
are random. CPU time is given beside the wall's, which on a busy machine is mostly waiting.
"""

import asyncio
import json
import random
import time
from statistics import median

from sidecar.analysis.skill.rating import RATINGS, Evidence, RatingState, scope
from sidecar.api.arguments import RequestContext
from sidecar.daemon.scheduler import Worker
from sidecar.daemon.service import dispatcher
from sidecar.ids import name_id
from sidecar.pipeline import Pipeline
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache

RUNS = 20


def in_parties(dice, ids):
    """About half of the players, in twos to fours."""
    rest, parties = dice.sample(ids, len(ids) // 2), []
    while rest:
        size = dice.randint(2, 4)
        parties, rest = [*parties, rest[:size]], rest[size:]
    return parties


def plain(_dice, _ids):
    return {}


def with_parties(dice, ids):
    return {"parties": in_parties(dice, ids)}


def stacked(_dice, ids):
    """The worst case: `ids` are in order of skill, and nothing but the fairest split will do."""
    return {"teams": [ids[: len(ids) // 2], ids[len(ids) // 2 :]], "tolerance": 0}


def queue(dice, ids):
    return {"ids": dice.sample(ids, len(ids)), "size": 10, "balance": True, **with_parties(dice, ids)}


CASES = [
    ("balance", 32, plain),
    ("balance", 32, with_parties),
    ("balance", 32, stacked),
    ("balance", 64, stacked),
    ("lobbies", 100, queue),
    ("lobbies", 1000, queue),
]


async def timed(worker, verb, count, fields, dice):
    state_cache, ids = StateCache(), [name_id(f"player {number}") for number in range(count)]
    table = state_cache.table(RATINGS, scope("unknown", "ffa"))
    for player, skill in zip(ids, sorted(dice.gauss() for _ in ids), strict=True):
        table.states[player, ""] = RatingState(results=Evidence(10, 11 * skill))
    pipeline = Pipeline(AnalysisSettings(), state_cache, analyses=[])
    requests = dispatcher(RequestContext("s", None, state_cache, worker, {"s": pipeline}, None, None), None)
    payload = json.dumps({"ids": ids} | fields(dice, ids)).encode()
    cpu, wall = time.process_time(), time.perf_counter()
    response = await requests.answer(verb, payload)
    response.model_dump_json()
    spent = 1000 * (time.process_time() - cpu), 1000 * (time.perf_counter() - wall)
    assert response.status == "ok", response.error
    groups = response.data.get("teams") or response.data["lobbies"]
    assert len({player["rating"] for player in groups[0]["players"]}) > 1, "the ratings were not read"
    return spent


async def main():
    with Worker() as worker:
        for verb, count, fields in CASES:
            runs = [await timed(worker, verb, count, fields, random.Random(n)) for n in range(RUNS + 1)]
            cpu, wall = zip(*runs[1:], strict=True)  # the first pays for imports
            print(
                f"{verb}, {count} players, {fields.__name__}: CPU {median(cpu):.1f} ms, worst {max(cpu):.1f};"
                f" wall {median(wall):.1f} ms, worst {max(wall):.1f}"
            )


if __name__ == "__main__":
    asyncio.run(main())
