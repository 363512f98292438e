import json
from contextlib import nullcontext
from pathlib import Path

import pytest

from sidecar.alert_kinds import AlertEvidence
from sidecar.analysis.collusion.aggregates import PAIRS
from sidecar.analysis.protocol import Finding
from sidecar.errors import SidecarError
from sidecar.match.aggregates import ACCOUNTS
from sidecar.messages import Skill
from sidecar.pipeline import AGGREGATES
from sidecar.pipeline.alerts import is_dismissed
from sidecar.privacy.erasure import forget_players
from sidecar.state import Watch
from sidecar.store import Store
from tests.api.parts import alias_step, ask, guid, id_of, match, play, raise_alias, steps
from tests.support.postgresql import fresh_database
from tests.support.stored import POSTGRESQL, bytes_in, commit_step, contents, refold

ADA, BO, CY = map(id_of, ("Ada", "Bo", "Cy"))


@pytest.fixture(params=["sqlite", POSTGRESQL])
def state(request, tmp_path):
    place = nullcontext(tmp_path) if request.param == "sqlite" else fresh_database()
    with place as state:
        yield state


@pytest.fixture
def store(state):
    with Store(state, AGGREGATES) as opened:
        yield opened


@pytest.fixture
def state_cache(store):
    known = store.load()
    play(store, known, match(0, "Ada"), match(1, "Ada", "Bo"), match(2, "Bo"), match(3, "Cy"))
    return known


def tables(store):
    return contents(store.load())[0]


def matches(store):
    accounts = store.load().table(ACCOUNTS)
    return [account.matches if (account := accounts.get(each)) else None for each in (ADA, BO, CY)]


def test_a_merge_folds_both_accounts_into_one_and_undo_restores_every_state(store, state_cache):
    before, case = tables(store), raise_alias(store, "Bo", "Ada")
    assert tuple(sorted((ADA, BO))) in before[PAIRS.name, "invented"]
    ask(store, "confirm", case=case)
    store.refresh(state_cache)
    assert contents(state_cache)[0] == tables(store)
    assert not [key for states in tables(store).values() for key in states if BO in key or key[0] == key[1]]
    pairs = state_cache.table(PAIRS, "invented").states
    assert all(one < other for one, other in pairs)
    assert len(pairs[tuple(sorted((ADA, id_of("Pelko"))))].latest) == 4
    shown = ask(store, "player", player=guid("Bo"))
    assert (shown.id, shown.accounts, set(shown.names)) == (ADA, [ADA, BO], {"Ada", "Bo"})
    assert shown.history[0].rating == shown.ratings[0].rating
    ask(store, "undo", case=case)
    store.refresh(state_cache)
    assert contents(state_cache)[0] == tables(store) == before


def test_a_match_that_both_played_before_the_merge_is_one_match(store, state_cache):
    ask(store, "confirm", case=raise_alias(store, "Bo", "Ada"))
    shown = ask(store, "player", player=ADA)
    assert (shown.matches, shown.ratings[0].matches) == (3, 3)


def test_later_play_counts_for_the_person_and_goes_back_to_its_account(store, state_cache):
    case = raise_alias(store, "Bo", "Ada")
    ask(store, "confirm", case=case)
    said = [each for step in play(store, state_cache, match(4, "Bo")) for each in step.publications]
    assert any(isinstance(each.message, Skill) and each.message.player.id == ADA for each in said)
    assert not any(BO in each.payload for each in said)
    live = contents(state_cache)[0]
    assert (matches(store), live) == ([4, None, 1], tables(store))
    refold(store, [ADA])
    assert tables(store) == live
    ask(store, "dismiss", case=case)
    assert matches(store) == [2, 3, 1]
    assert all(one < other for one, other in tables(store)[PAIRS.name, "invented"])


def test_two_accounts_of_one_person_in_one_match_count_once(store, state_cache):
    ask(store, "confirm", case=raise_alias(store, "Bo", "Ada"))
    said = [
        each.message for step in play(store, state_cache, match(4, "Ada", "Bo")) for each in step.publications
    ]
    ids = [player.id for player in said[-1].players]
    assert (matches(store), ids.count(ADA), len(set(ids))) == ([4, None, 1], 1, 6)


def test_each_link_of_a_chain_or_a_ring_is_undone_alone(store, state_cache):
    before = tables(store)
    cases = [raise_alias(store, *pair) for pair in (("Cy", "Bo"), ("Bo", "Ada"), ("Ada", "Cy"))]
    for case in cases:
        ask(store, "confirm", case=case)
    assert store.load().merged == {CY: ADA, BO: ADA}
    ask(store, "undo", case=cases[0])
    assert matches(store) == [None, None, 4]
    ask(store, "undo", case=cases[2])
    assert matches(store) == [3, None, 1]
    ask(store, "undo", case=cases[1])
    assert tables(store) == before


def test_retained_ratings_follow_a_merge_and_its_undoing(store, state_cache):
    before, case = retained_ratings(store), raise_alias(store, "Bo", "Ada")
    ask(store, "confirm", case=case)
    assert BO not in retained_ratings(store)
    assert retained_ratings(store)[ADA][1] < before[ADA][1]
    ask(store, "undo", case=case)
    assert retained_ratings(store) == before
    last_word = {each.topic: each.payload for _, each in store.pending("game", 99)}
    assert all(last_word[f"sidecar/game/skill/{player}"] for player in (ADA, BO))


def test_a_step_made_before_a_decision_does_not_overrule_it(store, state_cache, state):
    case = raise_alias(store, "Bo", "Ada")
    store.refresh(state_cache)
    (ending,) = [step for step in steps(state_cache, match(4, "Bo")) if step.record]
    update = alias_step("Bo", "Ada", revision=2)
    ending.cases += update.cases
    ending.publications += update.publications
    with Store(state, AGGREGATES) as beside:
        ask(beside, "confirm", case=case)
    commit_step(store, ending, server="game", send=True)
    assert (store.load().cases[case].alert.state, matches(store)) == ("confirmed", [4, None, 1])
    assert not [
        each for _, each in store.pending("game", 99) if '"open"' in each.payload and case in each.payload
    ]
    assert not [each for each in store.retained("game", 99) if BO in each.topic]


def test_a_watch_covers_the_person_and_stays_with_its_account(store, state_cache):
    ask(store, "watch", ids=[guid("Bo")], reason="banned", note="wallhack")
    ask(store, "watch", ids=[ADA])
    case = raise_alias(store, "Bo", "Ada")
    ask(store, "confirm", case=case)
    store.refresh(state_cache)
    assert state_cache.watched == {ADA: Watch("banned", "wallhack")}
    ask(store, "undo", case=case)
    store.refresh(state_cache)
    assert state_cache.watched == {ADA: Watch("watched"), BO: Watch("banned", "wallhack")}
    with pytest.raises(SidecarError, match=f"is a name.*{BO}"):
        ask(store, "unwatch", ids=["bo"])


def test_a_dismissal_holds_for_the_people_in_either_order_and_under_a_merged_id(store, state_cache):
    ask(store, "dismiss", case=raise_alias(store, "Cy", "Bo"))
    finding = Finding("watchlist", alias_step("Ada", "Cy").cases[0].alert.players, 0.9, "", AlertEvidence())
    assert not is_dismissed(finding, store.load().cases.values(), {})
    assert is_dismissed(finding, store.load().cases.values(), {BO: ADA})


def test_a_dismissed_pact_is_not_raised_again_on_a_merged_account(store):
    state_cache = store.load()

    def pacts(name, seeds):
        played = play(
            store, state_cache, *(match(seed, name, "Cy", seconds=200, pact=(0, 1)) for seed in seeds)
        )
        return [case.alert for step in played for case in step.cases if case.alert.kind == "pact"]

    play(store, state_cache, match(99, "Ada"))
    ask(store, "dismiss", case=pacts("Bo", range(6))[-1].case)
    ask(store, "confirm", case=raise_alias(store, "Bo", "Ada"))
    assert pacts("Ada", range(6, 9)) == []


def test_forgetting_either_account_erases_the_person_and_the_notes(store, state_cache, state):
    ask(store, "confirm", case=raise_alias(store, "Bo", "Ada"), note="owned up in chat")
    ask(store, "note", player=ADA, note="plays on Sundays")
    forget_players(store, [BO])
    assert (matches(store), store.load().merged) == ([None, None, 1], {})
    forget_players(store, [BO])  # which finds nothing, and so records nothing
    [entry] = ask(store, "audit")
    assert (entry.action, entry.players, entry.case, entry.note) == ("forget", [], None, "")
    if isinstance(state, Path):  # PostgreSQL overwrites in its own time
        assert not [text for text in (b"owned up", b"Sundays") if text in bytes_in(state)]


def by_hand(store, *names, **given):
    return ask(store, "merge", ids=[guid(name) for name in names], **given)


def retained_ratings(store):
    found = {each.topic.rpartition("/")[2]: json.loads(each.payload) for each in store.retained("game", 99)}
    return {player: (body["rating"], body["sigma"]) for player, body in found.items()}


def test_a_merge_by_hand_acts_once_and_unmerge_restores_everything(store, state_cache):
    ask(store, "watch", ids=[BO], reason="banned")
    before, ratings = tables(store), retained_ratings(store)
    [entry] = by_hand(store, "Bo", "Ada", note="owned up", by="kim")
    assert (entry.action, entry.players, entry.note, entry.by) == ("merge", [BO, ADA], "owned up", "kim")
    assert by_hand(store, "Bo", "Ada") == by_hand(store, "Ada", "Bo") == []
    store.refresh(state_cache)
    assert (matches(store), state_cache.watched) == ([3, None, 1], {ADA: Watch("banned")})
    assert BO not in retained_ratings(store)
    assert [each.players for each in ask(store, "unmerge", player=guid("Bo"))] == [[BO, ADA]]
    assert ask(store, "unmerge", player=BO) == []
    store.refresh(state_cache)
    assert contents(state_cache)[0] == tables(store) == before
    assert (retained_ratings(store), state_cache.watched) == (ratings, {BO: Watch("banned")})
    assert [each.action for each in ask(store, "audit")] == ["unmerge", "merge", "ban"]


def test_a_merge_by_hand_answers_the_open_case_and_either_way_back_opens_it_again(store, state_cache):
    case, other = raise_alias(store, "Bo", "Ada"), raise_alias(store, "Cy", "Ada")

    def outcome():
        now = store.load()
        return now.merged, now.cases[case].alert.state, now.cases[other].alert.state

    for verb, given in (("undo", {"case": case}), ("unmerge", {"player": BO})):
        assert [each.action for each in by_hand(store, "Ada", "Bo")] == ["merge", "confirm"]
        assert outcome() == ({ADA: BO}, "confirmed", "open")
        ask(store, verb, **given)
        assert outcome() == ({}, "open", "open")


@pytest.mark.parametrize(("parted", "left"), [(CY, {BO: ADA}), (BO, {CY: ADA}), (ADA, {CY: BO})])
def test_unmerge_takes_one_account_out_of_a_chain_and_leaves_the_others_one(store, state_cache, parted, left):
    ask(store, "confirm", case=raise_alias(store, "Cy", "Bo"))
    by_hand(store, "Bo", "Ada")
    ask(store, "unmerge", player=parted)
    assert store.load().merged == left
    assert matches(store)[(ADA, BO, CY).index(parted)] == (1 if parted == CY else 2)


def test_a_merge_by_hand_needs_two_known_ids_and_is_erased_with_either(store, state_cache):
    for ids, why in (
        ([ADA, guid("Ada")], "one account"),
        ([ADA, guid("Di")], "not played"),
        ([ADA, "Bo"], "name"),
    ):
        with pytest.raises(SidecarError, match=why):
            ask(store, "merge", ids=ids)
    by_hand(store, "Bo", "Ada")
    forget_players(store, [BO])
    assert (matches(store), store.load().merged) == ([None, None, 1], {})
    assert [each.action for each in ask(store, "audit")] == ["forget"]
