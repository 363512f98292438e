"""Two daemons make their steps from the same state of the store, and then commit them in turn."""

import json
from dataclasses import replace

import pytest

from sidecar.ids import name_id
from sidecar.messages import to_publication
from sidecar.pipeline import AGGREGATES, Pipeline
from sidecar.pipeline.estimates import settled_skill
from sidecar.records import Step
from sidecar.settings import AnalysisSettings
from sidecar.store import Store
from tests.support.skilled import deathmatch
from tests.support.stored import case, commit_step, player

ADA = name_id("Ada")
PAIR = [player(1), player(2)]


@pytest.fixture
def stores(tmp_path):
    with Store(tmp_path, AGGREGATES) as one, Store(tmp_path, AGGREGATES) as other:
        yield {"one": one, "other": other}


def sent(store, server, channel):
    return [
        json.loads(each.payload) for _, each in store.pending(server, 100) if f"/{channel}/" in each.topic
    ]


def revising(server, state="open", revision=2, provisional_in=None, **more):
    made = case("c1", PAIR, revision, provisional_in)
    made = replace(made, alert=made.alert.model_copy(update={"state": state, "reason": server} | more))
    return Step([to_publication(made.alert, server, durable=True)], [made])


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        ({}, {}, [(3, "open")]),
        ({"revision": 5}, {}, [(6, "open")]),
        ({"state": "retracted"}, {}, [(3, "open")]),
        ({"state": "retracted"}, {"provisional_in": "m"}, [(3, "open")]),
        ({"provisional_in": "m"}, {}, [(3, "open")]),
        ({"state": "confirmed"}, {}, [(3, "confirmed")]),
        ({"state": "dismissed"}, {}, []),
        ({}, {"state": "retracted"}, []),
        ({}, {"evidence": {"matches_since": 1}}, []),
        ({}, {"provisional_in": "m"}, []),
        ({"provisional_in": "m"}, {"provisional_in": "n"}, []),
    ],
)
def test_the_later_of_two_revisions_follows_the_earlier_or_is_not_made(stores, first, second, said):
    for store in stores.values():
        store.load()
    for (server, store), fields in zip(stores.items(), (first, second), strict=True):
        commit_step(store, revising(server, **fields), server=server, send=True)
    earlier, later = (sent(store, server, "alerts") for server in stores)
    assert [(each["revision"], each["state"]) for each in later] == said
    stored = store.load().cases["c1"].alert
    assert stored.model_dump(mode="json", by_alias=True, exclude=stored.unpublished) == (earlier + later)[-1]


def test_the_later_of_two_matches_publishes_the_rating_that_holds_both(stores):
    lobbies = ({"Ada": 2, "Bo": 0, "Cy": -2}, {"Ada": -2, "Di": 0, "Ed": 2})
    steps = []
    for (server, store), skills in zip(stores.items(), lobbies, strict=True):
        pipeline = Pipeline(AnalysisSettings(), store.load(), server=server, periodic=False)
        steps += [step for step in pipeline.feed(deathmatch(skills, len(steps))) if step.record]
    for (server, store), step in zip(stores.items(), steps, strict=True):
        commit_step(store, step, server=server, send=True)
    won, later = (
        {each["player"]["name"]: each for each in sent(store, server, "skill")} for server in stores
    )
    (lost,) = (each.message for each in steps[1].publications if each.topic.endswith(f"skill/{ADA}"))
    both = settled_skill(store.load(), ADA, "arena", "ffa")
    assert won["Ada"]["rating"] > later["Ada"]["rating"] == both.rating > lost.rating
    assert later["Ada"]["revision"] == 2 * won["Ada"]["revision"] == 2 * later["Di"]["revision"]
    assert (later["Ada"]["match"], later["Ada"]["server"]) == (lost.match, "other")
