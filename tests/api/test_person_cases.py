"""Several links that make one person's case, and the plain duplicates."""

from contextlib import nullcontext

import pytest

from sidecar.errors import SidecarError
from sidecar.pipeline import AGGREGATES
from sidecar.privacy.erasure import forget_players
from sidecar.store import Store
from tests.api.parts import alias_step, ask, id_of, match, play, raise_alias
from tests.support.postgresql import fresh_database
from tests.support.stored import POSTGRESQL, commit_step

NAMES = ["Ada", "Bea", "Cal", "Dov", "Eli"]


@pytest.fixture(params=["sqlite", POSTGRESQL])
def store(request, tmp_path):
    place = nullcontext(tmp_path) if request.param == "sqlite" else fresh_database()
    with place as state, Store(state, AGGREGATES) as store:
        yield store


@pytest.fixture
def links(store):
    """Four alerts that chain five names, raised in no particular order."""
    play(store, store.load(), *(match(seed, name, seconds=30) for seed, name in enumerate(NAMES)))
    return {NAMES[at]: raise_alias(store, NAMES[at], NAMES[at - 1]) for at in (3, 1, 4, 2)}


def inbox(store, **filters):
    return [([each.name for each in a.accounts], a.state) for a in ask(store, "alerts", **filters)]


def the_case(store):
    (case,) = ask(store, "alerts", state="open")
    return case


def raise_link(store, new, known, **changes):
    step = alias_step(new, known, revision=changes.pop("revision", 1))
    for name, value in changes.items():
        setattr(step.cases[0].alert, name, value)
    store.load()
    commit_step(store, step, server="game", send=False)
    return step.cases[0].alert.case


def test_a_chain_is_one_case_with_its_accounts_in_order(store, links):
    assert inbox(store) == inbox(store, player=id_of("Ada")) == [(NAMES, "open")]
    assert [each.name for each in the_case(store).players] == ["Eli", "Dov"]
    assert {alert.case for alert in ask(store, "alerts", links=True)} == set(links.values())


def test_confirming_the_case_merges_them_all_and_undo_takes_back_only_that(store, links):
    ask(store, "confirm", case=links["Bea"])
    assert store.load().merged == {id_of("Bea"): id_of("Ada")}
    case = the_case(store)
    assert len(ask(store, "confirm", case=case.case, revision=case.revision)) == 3
    assert store.load().merged == {id_of(name): id_of("Ada") for name in NAMES[1:]}
    assert len(ask(store, "audit", case=case.case)) == 4
    ask(store, "undo", case=case.case)
    assert store.load().merged == {id_of("Bea"): id_of("Ada")}


def test_dismissing_the_case_leaves_earlier_merges_and_can_be_undone(store, links):
    ask(store, "confirm", case=links["Bea"])
    case = the_case(store).case
    ask(store, "dismiss", case=case)
    assert (inbox(store, state="open"), len(store.load().merged)) == ([], 1)
    ask(store, "undo", case=case)
    assert inbox(store) == [(NAMES, "open")]


def test_an_account_that_joined_the_case_unseen_is_not_merged(store, links):
    case = the_case(store)
    raise_alias(store, "Fay", "Eli")
    with pytest.raises(SidecarError, match="changed meanwhile"):
        ask(store, "confirm", case=case.case, revision=case.revision)
    assert not store.load().merged


@pytest.mark.parametrize("how", ["dismissed", "retracted"])
def test_a_link_that_falls_splits_the_case(store, links, how):
    if how == "dismissed":
        ask(store, "dismiss", case=links["Dov"])
    else:
        raise_link(store, "Dov", "Cal", state="retracted", revision=2)
    assert sorted(inbox(store, state="open")) == [(NAMES[:3], "open"), (["Eli", "Dov"], "open")]


def test_an_erased_account_leaves_the_case(store, links):
    forget_players(store, [id_of("Cal")])
    assert sorted(inbox(store)) == [(["Bea", "Ada"], "open"), (["Eli", "Dov"], "open")]


def test_a_later_ban_marks_the_account_in_its_case(store, links):
    ask(store, "watch", ids=[id_of("Bea")], reason="banned")
    assert the_case(store).watched == {id_of("Bea"): "banned"}


def test_plain_duplicates_come_last_and_are_merged_and_parted_in_one_step(store):
    raise_link(store, "Mask", "Ada")
    plain = [raise_link(store, f"{name} again", name, plain=True) for name in ("Bea", "Cal", "Dov")]
    ask(store, "watch", ids=[id_of("Dov")], reason="banned")
    assert [alert.plain for alert in ask(store, "alerts")] == [False, False, True, True]
    with pytest.raises(SidecarError, match="changed meanwhile"):
        ask(store, "merge-duplicates", expected=3)
    done = ask(store, "merge-duplicates", expected=2, by="Zoe")
    assert {(e.case, e.merge, e.by) for e in done} == {(case, "made", "Zoe") for case in plain[:2]}
    earlier = store.load().merged
    assert earlier == {id_of(f"{name} again"): id_of(name) for name in ("Bea", "Cal")}

    raise_link(store, "Eli again", "Eli", plain=True)
    ask(store, "merge-duplicates")
    ask(store, "unmerge-duplicates")
    assert store.load().merged == earlier
    ask(store, "unmerge-duplicates")
    assert not store.load().merged
    assert ask(store, "unmerge-duplicates") == []
