from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from sidecar.messages import Publication
from sidecar.records import Step
from tests.support.stored import commit_step, match_step, player, skill

ANN, BOB, CAT = (player(number) for number in range(3))


def publish(store, *publications, server="one", send=True):
    commit_step(store, Step(list(publications)), server=server, send=send)


def waiting(store, server="one"):
    return [publication for _, publication in store.pending(server, 999)]


def as_stored(*publications):
    return [replace(each, message=None) for each in publications]


def test_durable_messages_wait_in_order_until_acknowledged(store):
    step = match_step(1, [ANN, BOB])
    publish(store, *step.publications, replace(skill(CAT), durable=False))
    publish(store, skill(CAT, server="two"), server="two")
    assert waiting(store) == as_stored(*step.publications)
    store.acknowledge([number for number, _ in store.pending("one", 2)])
    store.acknowledge([])
    assert waiting(store) == as_stored(step.publications[2])
    assert store.outbox_depths(["one", "two"]) == {"one": 1, "two": 1}


def test_a_waiting_message_is_not_queued_again(store):
    publications = match_step(1, [ANN, BOB]).publications
    publish(store, *publications, publications[-1])
    before = store.pending("one", 99)
    publish(store, *publications)
    assert store.pending("one", 99) == before
    assert len(before) == 3


def test_a_late_acknowledgement_cannot_hit_a_newer_message(store):
    publish(store, skill(ANN))
    ((sent, _),) = store.pending("one", 9)
    store.acknowledge([sent])
    publish(store, skill(BOB))
    store.acknowledge([sent])
    assert waiting(store) == as_stored(skill(BOB))


def test_unsent_retained_messages_give_the_final_state(store):
    publish(store, *match_step(1, [ANN, BOB, CAT]).publications, send=False)
    publish(store, skill(ANN, 2), send=False)
    assert store.outbox_depths(["one"]) == {}
    assert store.retained("one", 2) == as_stored(skill(CAT, 1), skill(ANN, 2))
    assert store.retained("two", 2) == []
    publish(store, replace(skill(CAT), payload=""), send=False)
    assert store.retained("one", 9) == as_stored(skill(BOB, 1), skill(ANN, 2))


def test_the_broker_ends_with_the_last_word_on_each_topic(store):
    words = st.tuples(st.sampled_from("ab"), st.sampled_from(["", "x", "y"]))
    servers = map(str, range(10_000))

    @settings(max_examples=60)
    @given(st.lists(st.lists(words, max_size=4), max_size=5))
    def check(steps):
        server = next(servers)
        for step in steps:
            publish(store, *(Publication(*word, retain=True, durable=True) for word in step), server=server)
        last = dict(word for step in steps for word in step)
        queued = [(each.topic, each.payload) for each in waiting(store, server)]
        assert dict(queued) == last
        assert len(set(queued)) == len(queued)
        kept = {each.topic: each.payload for each in store.retained(server, 9)}
        assert kept == {topic: payload for topic, payload in last.items() if payload}

    check()
