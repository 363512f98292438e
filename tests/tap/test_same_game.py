"""The tap changes nothing: with the same seed, the game writes the same log with it and without."""

import gzip

import pytest

from tests.support.tapped import events_of, kills_in_text, kills_of
from tools.arena.recorder import record
from tools.arena.spec import Player, Spec

pytestmark = pytest.mark.arena

MOST_ROUNDS = 6
CHARACTERS = ("Sarge", "Grunt", "Major", "Kyonshi", "Merman", "Ayumi")
LONERS = tuple(Player(name, name) for name in CHARACTERS)
TEAMS = tuple(Player(name, name, side=("red", "blue")[index % 2]) for index, name in enumerate(CHARACTERS))


def play_of(recorded):
    """All but the line that holds the time of day."""
    return [line for line in recorded.games_log.read_bytes().splitlines() if b" InitGame: " not in line]


@pytest.mark.parametrize(
    "spec",
    [Spec("oa_dm3", LONERS, seed=7, minutes=2), Spec("aggressor", TEAMS, seed=8, minutes=2, mode="tdm")],
    ids=lambda spec: spec.mode,
)
def test_the_game_is_the_same_and_the_tap_has_its_kills(spec):
    """The game itself strays from its seed now and then, so the control says which log is the usual one."""
    plain, tapped = [play_of(record(spec, tap=False))], []
    for _ in range(MOST_ROUNDS):
        plain.append(play_of(record(spec, tap=False)))
        recorded = record(spec, tap=True)
        tapped.append(play_of(recorded))
        kills = kills_in_text(recorded.games_log.read_bytes())
        assert len(kills) >= 10
        assert kills_of(events_of(gzip.decompress(recorded.log.read_bytes()))) == kills
        usual = max(plain, key=plain.count)
        if plain.count(usual) > 1 and usual in tapped:
            break
    assert plain.count(usual) > 1, "the control never repeats, so this match can show nothing"
    assert usual in tapped


def test_another_seed_gives_another_game():
    one, other = (record(Spec("oa_dm3", LONERS, seed=seed, minutes=1), tap=False) for seed in (7, 8))
    assert play_of(one) != play_of(other)
