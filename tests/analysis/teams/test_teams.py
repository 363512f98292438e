import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidecar.events import Join, Kill, Quit
from sidecar.messages import MatchSummary, Teams
from tests.support.brawls import NAMES, joins, kills, match, published, sides


def named(teams):
    return sorted(sorted(player.name for player in group) for group in teams.groups)


def dealt(players, count):
    return [NAMES[side:players:count] for side in range(count)]


@pytest.mark.parametrize(("players", "count"), [(4, 2), (7, 2), (9, 3), (16, 4), (64, 2)])
def test_finds_the_sides_and_their_number_despite_friendly_fire(players, count):
    play = kills(1, range(players), sides(count, friendly_fire=0.04), count=25 * players)
    last = published(match(joins(players), play), Teams, periodic=False)[-1]
    assert named(last) == dealt(players, count)
    assert last.confidence > 0.9


def test_finds_uneven_sides():
    play = kills(1, range(8), lambda a, b: float((a < 2) != (b < 2)))
    assert named(published(match(joins(8), play), Teams)[-1]) == [NAMES[:2], NAMES[2:8]]


@pytest.mark.parametrize("players", [4, 6, 16])
def test_a_free_for_all_is_split_but_without_confidence(players):
    said = published(match(joins(players), kills(players, range(players))), Teams)
    assert len(said[-1].groups) >= 2
    assert said[-1].confidence < 0.1
    assert max(teams.confidence for teams in said) < 0.9


def test_declared_teams_are_ignored():
    seated = [Join(0.0, slot, NAMES[slot], team="red" if slot < 3 else "blue") for slot in range(6)]
    last = published(match(seated, kills(1, range(6), sides(2)), teams=True), Teams)[-1]
    assert named(last) == dealt(6, 2)


def test_the_window_follows_a_reshuffle():
    before = kills(1, range(6), sides(2), count=300, seconds=900)
    after = kills(2, range(6), lambda a, b: float((a < 3) != (b < 3)), start=900, seconds=400)
    ticks = [teams for teams in published(match(joins(6), before + after), Teams) if not teams.final]
    assert named([teams for teams in ticks if teams.t < 900][-1]) == dealt(6, 2)
    assert named(ticks[-1]) == [NAMES[:3], NAMES[3:6]]


def test_players_who_were_never_there_together_are_no_evidence_of_sides():
    """Each stranger fights only the regulars, as one side would the other, but they come one at a time."""
    play = []
    for turn, slot in enumerate(range(2, 8)):
        start = 600.0 * turn
        play += [Join(start, slot, NAMES[slot]), Quit(start + 591, slot)]
        play += kills(turn, [0, 1, slot], count=60, start=start, seconds=590)
    finals = [teams for teams in published(match(joins(2), play), Teams, periodic=False) if teams.final]
    assert max(teams.confidence for teams in finals) < 0.1


def test_the_last_estimate_has_bots_leavers_and_fallers_each_once():
    seated = [*joins(4), Join(0.0, 4, "Sarge", bot=True), Join(0.0, 5, "Faller"), Join(0.0, 6, "Watcher")]
    play = [*kills(1, range(5), seconds=100), Kill(50.0, victim=5), Quit(101.0, 0), Quit(101.0, 1)]
    play += [Join(102.0, 9, NAMES[1]), *kills(2, [2, 3, 4, 9], start=102)]
    last = published(match(seated, play), Teams)[-1]
    assert last.final
    assert sorted(name for group in named(last) for name in group) == ["Faller", *NAMES[:4], "Sarge"]


slots = st.integers(0, 7)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from([0, 1, 40, 400]), slots, st.none() | slots), min_size=1))
def test_any_match_ends_the_same_with_or_without_ticks_and_covers_its_scoreboard(hits):
    now, play = 0.0, []
    for wait, victim, attacker in hits[:12]:
        now += wait
        play.append(Kill(now, victim=victim, attacker=attacker))
    events = match(joins(8), play)
    ticked, unticked = (published(events, Teams, periodic=periodic)[-1] for periodic in (True, False))
    assert (ticked.groups, ticked.confidence) == (unticked.groups, unticked.confidence)
    assert 0 <= ticked.confidence <= 1
    assert sorted(ticked.mentions()) == sorted(published(events, MatchSummary, periodic=False)[-1].mentions())


def ring(count, return_fire=0.1):
    """Slots are dealt round the sides, and each side hunts the next."""
    return lambda a, b: {1: 1.0, count - 1: return_fire}.get((b - a) % count, 0.1)


@pytest.mark.parametrize(("players", "count", "return_fire"), [(10, 4, 0.1), (12, 4, 0.4), (9, 3, 0.1)])
def test_finds_sides_that_each_hunt_the_next(players, count, return_fire):
    play = kills(1, range(players), ring(count, return_fire), count=50 * players)
    last = published(match(joins(players), play), Teams, periodic=False)[-1]
    assert named(last) == dealt(players, count)
    assert last.confidence > 0.9


def test_a_pecking_order_is_no_ring():
    play = kills(1, range(10), lambda a, b: 1.0 if a < b else 0.1, count=500)
    assert published(match(joins(10), play), Teams, periodic=False)[-1].confidence < 0.1


def test_a_one_sided_match_still_has_two_sides():
    play = kills(1, range(8), lambda a, b: sides(2, 0.02)(a, b) * (0.1 if a % 2 else 1), count=300)
    assert named(published(match(joins(8), play), Teams, periodic=False)[-1]) == dealt(8, 2)


def test_defenders_who_never_meet_are_on_opposite_sides():
    play = kills(1, range(8), lambda a, b: 0.0 if max(a, b) < 4 else sides(2, 0.02)(a, b), count=200)
    last = published(match(joins(8), play), Teams, periodic=False)[-1]
    assert named(last) == dealt(8, 2)
    assert last.confidence > 0.9


def test_a_late_joiner_is_placed_by_a_few_fights():
    late = [Join(600.0, 6, NAMES[6]), *(Kill(601.0 + n, victim=n, attacker=6) for n in (1, 3))]
    play = kills(1, range(6), sides(2, 0.02)) + late
    assert named(published(match(joins(6), play), Teams, periodic=False)[-1]) == dealt(7, 2)


@pytest.mark.parametrize("movers", [{0}, {0, 1}])
@pytest.mark.parametrize("before", [60, 400])
def test_those_who_switch_are_on_their_present_side(movers, before):
    side = [(slot + (slot in movers)) % 2 for slot in range(8)]
    play = kills(1, range(8), sides(2, 0.02), count=before, seconds=200)
    play += kills(2, range(8), lambda a, b: float(side[a] != side[b]), count=50, start=200, seconds=60)
    present = sorted([NAMES[slot] for slot in range(8) if side[slot] == n] for n in (0, 1))
    *_, tick, last = published(match(joins(8), play), Teams)
    assert named(tick) == named(last) == present


def test_a_few_team_kills_are_no_switch():
    play = kills(1, range(8), sides(2)) + [Kill(601.0 + n, victim=n, attacker=0) for n in (2, 4, 6)]
    assert named(published(match(joins(8), play), Teams, periodic=False)[-1]) == dealt(8, 2)
