"""A player's habits, and the inbox of a whole store."""

import pytest
from msgspec.structs import replace

from sidecar.analysis.identity.profiles import HABIT_NAMES
from sidecar.answers import board_order
from sidecar.api.arguments import AlertsQuery
from sidecar.api.questions import alerts
from sidecar.events import Hurt, Kill
from sidecar.pipeline import AGGREGATES
from sidecar.privacy.erasure import forget_players
from sidecar.store import Store
from tests.api.parts import OTHERS, alias_step, ask, id_of, match, play
from tests.support.stored import commit_step


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path, AGGREGATES) as store:
        yield store


def sniping(seed, *names):
    """The first player has a railgun, and the others rockets."""
    return [
        replace(e, weapon="railgun" if e.attacker == 0 else "rocket") if isinstance(e, Hurt | Kill) else e
        for e in match(seed, *names, seconds=200)
    ]


def test_a_stored_profile_is_put_into_words_once_there_is_enough_of_it(store):
    play(store, store.load(), sniping(0, "Ada"))
    assert ask(store, "player", player="Ada").habits == []
    steps = play(store, store.load(), *(sniping(seed, "Ada") for seed in range(1, 6)))
    first = ask(store, "player", player="Ada").habits[0]
    assert first.phrase == first.habit == "often fights with the railgun"
    assert first.value > first.usual
    assert "often fights with the railgun" not in [
        h.phrase for h in ask(store, "player", player="Pelko").habits
    ]
    stored = [
        row for step in steps if step.record for row in step.record.rows if row.aggregate is HABIT_NAMES
    ]
    assert not any("weapon:railgun" in row.data.names for row in stored), "a name is stored once"


def test_the_words_come_back_after_all_who_first_played_are_erased(store):
    play(store, store.load(), sniping(0, "Bo"))
    forget_players(store, map(id_of, ("Bo", *OTHERS)))
    play(store, store.load(), *(sniping(seed, "Ada", "Cy", "Di", "Ed") for seed in range(1, 6)))
    assert ask(store, "player", player="Ada").habits[0].phrase == "often fights with the railgun"


def test_a_server_has_its_own_inbox_unless_all_are_asked_for(store):
    for server, name in (("ffa", "Bo"), ("ctf", "Cy")):
        step = alias_step(name, f"{name} before")
        step.cases[0].alert.server = server
        commit_step(store, step, server=server, send=False)
    state_cache = store.load()
    with store.admin() as admin:
        own, every = (alerts(admin, state_cache, AlertsQuery(all_servers=a), "ffa") for a in (False, True))
    assert [[alert.server for alert in found] for found in (own, every)] == [["ffa"], ["ctf", "ffa"]]


def test_a_leaderboard_puts_the_sure_before_the_lucky():
    board = {
        "new": (70, 4, 2),
        "lucky": (60, 5, 1),
        "unsure": (40, 6, 3),
        "good": (39, 2, 9),
        "steady": (38, 1, 40),
    }
    assert sorted(board, key=lambda name: board_order(*board[name])) == [
        "steady",
        "good",
        "unsure",
        "new",
        "lucky",
    ]
