"""Every name that an account wears is kept, found and erased."""

import pytest

from sidecar.events import Join, Quit, Rename
from sidecar.pipeline import AGGREGATES
from sidecar.privacy.erasure import forget_players
from sidecar.store import Store
from tests.api.parts import ask, guid, id_of, match, play


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path, AGGREGATES) as store:
        yield store


def ending_in(*events):
    """Griefer is in the first slot."""
    *played, end = match(1, "Griefer")
    return [*played, *events, end]


def found(store, search):
    return [each.id for each in ask(store, "players", search=search).players]


@pytest.mark.parametrize(
    "change",
    [
        [Rename(119.0, 0, "UnnamedPlayer"), Rename(119.0, 0, "Angel")],
        [Quit(119.0, 0), Join(119.0, 9, "Angel", guid("Griefer"))],
    ],
    ids=["renames", "reconnects"],
)
def test_both_names_of_one_match_are_listed_and_found(store, change):
    play(store, store.load(), ending_in(*change))
    assert found(store, "griefer") == found(store, "angel") == [id_of("Griefer")]
    player = ask(store, "player", player="Griefer")
    assert sorted(player.names) == ["Angel", "Griefer"]
    assert [player.history[0].name, *player.history[0].other_names] == player.names


def test_forgetting_erases_an_earlier_name_from_notes(store):
    play(store, store.load(), ending_in(Rename(119.0, 0, "Angel")))
    ask(store, "note", player=id_of("Pelko"), note="Argued with Griefer, alias Angel")
    forget_players(store, [id_of("Griefer")])
    assert [each.note for each in ask(store, "player", player="Pelko").notes] == [
        "Argued with [erased], alias [erased]"
    ]


def test_a_flood_of_names_does_not_push_out_the_one_played_under(store):
    events = ending_in(*(Rename(119.0, 0, f"flood{number}") for number in range(500)))
    events.insert(6, Rename(0.0, 0, "Wrecker"))
    play(store, store.load(), events)
    assert found(store, "wrecker") == found(store, "flood499") == [id_of("Griefer")]


@pytest.mark.parametrize("search", ["emile", "ÉMILE", "e\u0301mile", "mil"])
@pytest.mark.parametrize("name", ["Émile", "E\u0301mi\u200ble", "Emile"])
def test_a_search_needs_no_accents(store, name, search):
    play(store, store.load(), match(1, name, seconds=30))
    assert found(store, search) == [id_of(name)]
