"""The bot level that suits a player."""

from sidecar.matchmaking import Strength, difficulty, ranked_levels

FIVE = ranked_levels(5)


def test_the_level_rises_with_the_rating():
    levels = [difficulty(Strength(rating, 1), FIVE).level for rating in (-20, 14, 21, 25, 29, 36, 70)]
    assert levels == [1, 1, 2, 3, 4, 5, 5]


def test_a_newcomer_could_be_any_level_and_a_veteran_one():
    newcomer, veteran = (difficulty(Strength(25, sigma), FIVE) for sigma in (8.33, 1))
    assert (newcomer.low, newcomer.level, newcomer.high) == (1, 3, 5)
    assert (veteran.low, veteran.level, veteran.high) == (3, 3, 3)


def test_rated_bots_set_the_scale_and_a_better_chance_takes_a_weaker_one():
    bots, player = [Strength(rating, 2) for rating in (0, 10, 15, 20)], Strength(20, 2)
    assert (difficulty(player, bots).level, difficulty(player, bots).p_win) == (4, 0.5)
    assert difficulty(player, bots, p_win=0.8).level == 3
