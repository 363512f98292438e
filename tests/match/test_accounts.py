from sidecar.events import Join, Kill, MatchEnd, MatchStart, Pickup, Quit, Rename
from sidecar.ids import account_id, name_id
from sidecar.match.aggregates import ACCOUNTS
from sidecar.messages import MatchSummary
from sidecar.settings import AnalysisSettings
from sidecar.state import StateCache, tombstone
from tests.support.play import messages_of

GUID = "361b7faa5df1e388c934fadc17e09075"
BRAWL = [Kill(10, 1, 0), Kill(20, 0, 1), Kill(30, 1, 0), Kill(40, 0, 1)]


def board(events, state_cache=None, settings=None, date=None):
    events = [MatchStart(0, "game", "map", "ffa", date=date), *events, MatchEnd(99)]
    (summary,) = messages_of(events, MatchSummary, state_cache, settings, analyses=[])
    return summary.players


def ids(*args, **options):
    return {line.name: line.id for line in board(*args, **options)}


def stored(state_cache):
    return {account.name for account in state_cache.table(ACCOUNTS).states.values()}


def test_a_guid_gives_a_verified_id_and_a_name_does_not():
    lines = {line.name: line for line in board([Join(0, 0, "Marnix", GUID), Join(0, 1, "Oduya"), *BRAWL])}
    assert (lines["Marnix"].id, lines["Marnix"].verified) == (account_id(GUID), True)
    assert (lines["Oduya"].id, lines["Oduya"].verified) == (name_id("Oduya"), False)


def test_a_shared_guid_identifies_nobody_from_then_on():
    state_cache = StateCache()
    first = ids([Join(0, 0, "Marnix", GUID), Join(0, 1, "Oduya", GUID), *BRAWL], state_cache)
    later = ids([Join(0, 0, "Marnix", GUID), Join(0, 1, "Pelko"), *BRAWL], state_cache)
    assert first == {"Marnix": name_id("Marnix"), "Oduya": name_id("Oduya")}
    assert later["Marnix"] == name_id("Marnix")


def test_a_dead_connection_does_not_make_a_guid_shared():
    again = [Join(50, 2, "Marnix", GUID), Kill(55, 0, 1), Kill(60, 1, 2), Pickup(61, 0, "knife")]
    lines = board([Join(0, 0, "Marnix", GUID), Join(0, 1, "Oduya"), *BRAWL, *again])
    assert [(line.id, line.kills) for line in lines if line.name == "Marnix"] == [(account_id(GUID), 3)]


def test_someone_who_comes_back_has_one_line():
    lines = board(
        [
            Join(0, 0, "Marnix"),
            Join(0, 1, "Oduya"),
            *BRAWL,
            Quit(45, 0),
            Join(50, 5, "Marnix"),
            Kill(60, 1, 5),
        ]
    )
    assert [(line.name, line.kills, line.deaths) for line in lines] == [("Marnix", 3, 2), ("Oduya", 2, 3)]


def test_a_renamed_player_keeps_their_id_in_later_matches():
    state_cache = StateCache()
    board([Join(0, 0, "Marnix"), Join(0, 1, "Oduya"), *BRAWL, Rename(50, 0, "Rusvik")], state_cache)
    assert ids([Join(0, 0, "Rusvik"), Join(0, 1, "Oduya"), *BRAWL], state_cache)["Rusvik"] == name_id(
        "Marnix"
    )


def test_a_borrowed_name_is_given_back_when_both_play():
    state_cache = StateCache()
    board([Join(0, 0, "Marnix"), Join(0, 1, "Oduya"), *BRAWL, Rename(50, 0, "Rusvik")], state_cache)
    both = ids([Join(0, 0, "Rusvik"), Join(0, 1, "Marnix"), *BRAWL], state_cache)
    assert both == {"Rusvik": name_id("Rusvik"), "Marnix": name_id("Marnix")}


def test_taking_a_known_players_name_does_not_take_their_id():
    state_cache = StateCache()
    board([Join(0, 0, "Marnix"), Join(0, 1, "Oduya"), *BRAWL], state_cache)
    later = ids([Join(0, 0, "Marnix"), Join(0, 1, "Pelko"), *BRAWL, Rename(50, 0, "Oduya")], state_cache)
    assert later["Oduya"] == name_id("Marnix")


def test_default_names_twins_and_bots_are_not_stored():
    state_cache = StateCache()
    joins = [
        Join(0, 0, "Twin"),
        Join(0, 1, "Twin"),
        Join(0, 2, "UnnamedPlayer"),
        Join(0, 3, "Sarge", bot=True),
    ]
    lines = board([*joins, Join(0, 4, "Pelko"), *BRAWL, Kill(50, 2, 3), Kill(60, 3, 4)], state_cache)
    assert len({line.id for line in lines}) == 5
    assert stored(state_cache) == {"Pelko"}


def test_a_setting_lets_bots_in():
    state_cache = StateCache()
    board(
        [Join(0, 0, "Sarge", bot=True), Join(0, 1, "Oduya"), *BRAWL],
        state_cache,
        AnalysisSettings(include_bots=True),
    )
    assert stored(state_cache) == {"Sarge", "Oduya"}


def test_only_play_after_an_erasure_brings_a_player_back():
    state_cache = StateCache()
    state_cache.tombstones[tombstone(name_id("Marnix"))] = 1000.0
    events = [Join(0, 0, "Marnix"), Join(0, 1, "Oduya"), *BRAWL]
    board(events, state_cache)
    board(events, state_cache, date=500)
    board(events, state_cache, date=500 + 13 * 3600)  # the same moment, by a clock in New Zealand
    assert stored(state_cache) == {"Oduya"}
    board(events, state_cache, date=1500 + 14 * 3600)
    assert stored(state_cache) == {"Marnix", "Oduya"}


def test_coming_back_under_another_name_does_not_make_a_guid_shared():
    visits = [
        Quit(41, 0),
        Join(42, 2, "Other", GUID),
        Kill(43, 1, 2),
        Quit(44, 2),
        Join(45, 0, "Marnix", GUID),
    ]
    lines = board([Join(0, 0, "Marnix", GUID), Join(0, 1, "Oduya"), *BRAWL, *visits, Kill(50, 1, 0)])
    assert (lines[0].id, lines[0].kills) == (account_id(GUID), 4)


def test_borrowing_a_name_for_a_moment_does_not_take_its_id():
    state_cache = StateCache()
    board([Join(0, 0, "Marnix"), Join(0, 1, "Oduya"), *BRAWL], state_cache)
    events = [Join(0, 0, "Vex"), Join(0, 1, "Oduya"), Rename(1, 0, "Marnix"), Rename(2, 0, "Vex"), *BRAWL]
    assert ids(events, state_cache)["Vex"] == name_id("Vex")


def test_a_rocket_in_flight_counts_for_someone_who_just_left():
    lines = board([Join(0, 0, "Marnix"), Join(0, 1, "Oduya"), Quit(5, 0), Join(6, 0, ""), Kill(6, 1, 0)])
    assert [(line.name, line.kills) for line in lines] == [("Marnix", 1), ("Oduya", 0)]
